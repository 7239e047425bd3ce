"""The paper's tables, against arithmetic on the trials."""

import re
import shlex
import warnings
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from simulated import PAPER, embed, make_problem, needs_all, needs_two, noisy, simulate
from statsmodels.regression.mixed_linear_model import MixedLM

from whichfacts.analysis import variance
from whichfacts.analysis.model_runs import ReportOptions
from whichfacts.analysis.study import Analysis
from whichfacts.analysis.variance import decomposition
from whichfacts.cli import main
from whichfacts.core.conditions import FULL, NONE, Condition
from whichfacts.core.errors import InputError
from whichfacts.core.stats import Estimate
from whichfacts.core.trials import ModelFacts, Omission
from whichfacts.report.result import result_of
from whichfacts.report.sections import robustness
from whichfacts.runs.report import export

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

MAIN = [name for name in map(str, variance.MAIN) if name in PAPER]


def analyse(trials):
    return result_of(Analysis(trials, ReportOptions()))


def forgetful(problem, facts, rng):
    return needs_all(problem, [fact for fact in facts if rng.random() < 0.7], rng)


@pytest.fixture(scope="module")
def trials():
    sizes = {"small": ModelFacts("family", 1), "large": ModelFacts("family", 8)}
    return simulate({"small": forgetful, "large": noisy(needs_two)}, PAPER, 10, models=sizes)


@pytest.fixture(scope="module")
def result(trials):
    return analyse(trials)


def rows(result, table_id):
    (table,) = (t for section in result.sections for t in section.tables if t.id == table_id)
    values = [[c.value if isinstance(c, Estimate) else c for c in row] for row in table.rows]
    return pd.DataFrame(values, columns=[column.name for column in table.columns])


def of(trials, condition, model="small"):
    return trials.table[(trials.table.model == model) & trials.table.condition.isin(condition)]


def test_every_table_and_figure_of_the_paper_is_there(result):
    exhibits = [e for section in result.sections for e in (*section.tables, *section.charts)]

    def numbers(kind):
        return {int(n) for e in exhibits if kind in e.paper for n in re.findall(r"\d+", e.paper)}

    # 3 is the blind rating, 5 the case studies, and 21 must be asked for.
    assert numbers("Table") == set(range(1, 26)) - {3, 5, 21}
    assert len([e for e in exhibits if e.paper.startswith("Table")]) == 22
    assert numbers("Figure") == {3, 4, 5}
    assert len(result.sections[-2].cases) == 6
    ids = [table.id for section in result.sections for table in section.tables]
    assert len(ids) == len(set(ids))


def test_the_first_screen_names_the_planted_roles(result):
    use, kinds, *_ = result.summaries[0].answers
    assert use.headline == "Yes"
    assert kinds.headline == "It needs mechanism and intervention facts"


def test_the_variance_ratio_is_that_of_all_pairs(trials, result):
    main_rows = of(trials, MAIN)
    vectors = np.array([embed(text) for text in main_rows.output])
    distances = 1 - vectors @ vectors.T
    problem, replicate = (main_rows[name].to_numpy() for name in ("problem", "replicate"))
    same = problem[:, None] == problem
    within = same & (replicate[:, None] == replicate) & ~np.eye(len(same), dtype=bool)
    found = rows(result, "summary").set_index("Model").loc["small", "Variance ratio"]
    assert found == pytest.approx(distances[within].mean() / distances[~same].mean(), abs=1e-4)


def test_the_mixed_model_finds_planted_variances(trials):
    table = trials.table[trials.table.condition.isin(MAIN)]
    problem = table.problem.str[1:].astype(int)
    noise = np.random.default_rng(0).normal(0, 2**0.5, len(table))  # 1 after averaging two
    score = 4.0 * (table.model == "small") + 2.0 * table.condition.isin(MAIN[:6]) + problem + noise
    planted = Analysis(replace(trials, table=table.assign(trr_ref=score)), ReportOptions())
    fit = decomposition(planted.models, "trr_ref")
    expected = np.array([4, 1, np.var(range(10), ddof=1), 1])
    shares = (fit.model, fit.condition, fit.problem, fit.residual)
    assert shares == pytest.approx(expected / expected.sum(), abs=0.03)


def test_knockouts_pool_their_picks(trials, result):
    bridges = of(trials, [f"knockout:bridge:{pick}" for pick in (1, 2, 3)])
    found = (
        rows(result, "knockout-positions").set_index(["Model", "Removed"]).loc["small", "bridge"]
    )
    assert found["Distance to full"] == pytest.approx(bridges.d_sem.mean(), abs=1e-5)
    assert found["Change in TRR"] == pytest.approx(
        bridges.trr.mean() - of(trials, ["full"]).trr.mean()
    )


def test_signal_to_noise_is_given_with_and_without_the_zero(trials, result):
    sampled = of(trials, [name for name in PAPER if name.endswith("+sampled")])
    found = rows(result, "signal-to-noise").query("Model == 'small'").Ratio.tolist()
    for ratio, scores in zip(found, (sampled.trr.fillna(0), sampled.trr), strict=False):
        within = scores.groupby([sampled.condition, sampled.problem]).std().mean()
        means = scores.groupby(sampled.condition).mean()
        assert ratio == pytest.approx((means.max() - means.min()) / within)
    assert found[0] > found[1]


def test_figure_3_has_the_models_together(result):
    (chart,) = (c for section in result.sections for c in section.charts if c.paper == "Figure 3")
    assert [[line.name for line in panel.series] for panel in chart.panels] == [
        ["large", "small"]
    ] * 2


def test_table_8_has_the_roles_that_a_condition_keeps(result):
    kept = rows(result, "roles-kept").set_index("Condition")
    assert kept.loc["full_path", ["system", "mechanism", "concept"]].tolist() == [0, 1, 0]
    assert kept.loc[["none", "random", "t1", "entity_only"], "outcome"].tolist() == [0, 0, 1, 1]


def test_the_export_has_one_float_for_each_of_the_papers_tables(result, tmp_path):
    folder = Path(export(result, str(tmp_path), "tex"))
    floats = {path.stem: path.read_text().count(r"\begin{table") for path in folder.iterdir()}
    assert {floats[f"table-{n}"] for n in range(1, 26) if n not in (3, 5, 21)} == {1}
    assert max(floats.values()) == floats["scorecard"] == 1
    row = r"small & TRR & Real vs random & \S+ & \S+ & \S+ & \S+ & \S+ & \S+ \\\\"
    assert re.search(row, (folder / "table-9.tex").read_text())


def test_scaling_puts_the_smaller_model_first(result):
    assert list(rows(result, "scaling-trr")) == ["Condition", "small", "large"]


def test_graph_sizes(result):
    sizes = rows(result, "graph-sizes").set_index("Statistic").Value
    assert (sizes["Mean facts a problem"], sizes["Top 4 as a share of the graph"]) == (
        "16.0",
        "25.0%",
    )
    assert rows(result, "graph-size-bins").query("Problems > 0").Facts.tolist() == ["13 to 16"]


def test_undefined_scores_are_zero_only_on_request(trials):
    plain, paper = (Analysis(trials, ReportOptions(paper_zeros=z)).models[1] for z in (False, True))
    assert np.isnan(plain.mean("ktc", NONE))
    assert paper.mean("ktc", NONE) == 0
    no_roles = replace(trials, table=trials.table.assign(rfs=np.nan))
    assert np.isnan(Analysis(no_roles, ReportOptions(paper_zeros=True)).models[1].mean("rfs", FULL))


def test_a_second_encoder_embeds_the_stored_outputs(trials, monkeypatch):
    def encode(self, texts):
        return np.array([embed(text) for text in texts])

    monkeypatch.setattr("whichfacts.core.encoders.Encoder.encode", encode)
    section = robustness.encoder(Analysis(trials, ReportOptions(second_encoder="mpnet")))
    assert all(row[2] == row[3] for row in section.tables[0].rows)
    assert "correlation of 1.000, over 40 pairs" in section.findings[0]
    assert not section.missing


def test_renamed_and_distractors_are_set_against_the_full_graph(trials):
    names = {"none": "none", "full": "full", "sparse": "renamed", "medium": "distractors:8"}
    table = of(trials, names)
    found = analyse(replace(trials, table=table.assign(condition=table.condition.map(names))))
    means = table.groupby("condition").ktc_ref.mean()
    for family, source in (("renamed", "sparse"), ("distractors", "medium")):
        (test,) = (c for c in found.contrasts if (c.family, c.metric) == (family, "ktc_ref"))
        assert test.delta == pytest.approx(means[source] - means["full"])
    assert ("distance", "renamed") not in {(r.metric, r.condition) for r in found.recoveries}


def test_missing_runs_name_a_command_that_works_and_skipped_ones_their_reason(server, tmp_path):
    rerun = (
        "--data",
        "demo",
        "--out",
        f"{tmp_path}/a b",
    )
    skipped = tuple(Omission(Condition.of(name), "no labels") for name in ("t1", "t3"))
    found = analyse(
        simulate({"vllm/planted": needs_two}, ("none", "full"), 2, rerun=rerun, skipped=skipped)
    )
    missing = [entry for section in found.sections for entry in section.missing]
    commands = {entry.command for entry in missing if "--experiment" in entry.command}
    experiments = {command.split()[-1] for command in commands}
    assert {"topk", "controls", "density", "knockout", "sampling"} <= experiments
    assert "ontology" not in experiments
    assert "t1 was skipped: no labels." in [entry.reason for entry in missing]
    assert main([*shlex.split(min(commands))[1:], "--dry-run"]) == 0
    assert " --limit 2 " in min(commands)


@pytest.mark.parametrize(
    "damage",
    [
        lambda t: t.query("problem == 'p0000' and replicate == 1"),
        lambda t: t.query("condition != 'full'"),
        lambda t: t.query("condition == 'keep:novelty:2'"),
        lambda t: t.query("(condition == 'full') == (problem < 'p0005')"),
        lambda t: t.assign(status="error", output="", trr=np.nan),
        lambda t: t.sample(frac=0.1, random_state=0),
    ],
)
def test_a_study_with_holes_is_analysed_and_concludes_nothing(trials, damage):
    found = analyse(replace(trials, table=damage(trials.table)))
    assert {budget.verdict for budget in found.budgets} == {"inconclusive"}
    assert found.audit


def test_graphs_without_facts_or_roles_are_analysed():
    def plain(problem, keep):
        return replace(problem, facts=tuple(replace(f, role="") for f in problem.facts[:keep]))

    problems = [plain(make_problem(i), 16 if i else 0) for i in range(12)]
    found = analyse(simulate({"m": needs_all}, ("none", "full", "keep:random:2"), problems))
    assert "has keyword" in rows(found, "uptake").Kind.tolist()
    assert not any("RFS" in name for name in rows(found, "controls"))


@pytest.mark.parametrize("bad", [{"margin": 80}, {"alpha": 0}, {"seed": -1}, {"margin": np.nan}])
def test_bad_options_are_refused(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        ReportOptions(**bad)


@pytest.mark.parametrize("between", [0, 0.5, 5])
def test_the_decomposition_is_statsmodels_fit_where_trials_are_missing(trials, between):
    rng = np.random.default_rng(1)
    table = trials.table[trials.table.condition.isin(MAIN) & (trials.table.replicate == 1)]
    table = table.sample(frac=0.7, random_state=1)
    of_problem = rng.normal(0, between, 10)[pd.factorize(table.problem)[0]]
    fixed = (table.model == "small") + 0.5 * table.condition.isin(MAIN[:6])
    table = table.assign(trr_ref=fixed + of_problem + rng.normal(size=len(table)))
    models = Analysis(replace(trials, table=table), ReportOptions()).models
    factors = [
        pd.get_dummies(table[f], drop_first=True, dtype=float) for f in ("model", "condition")
    ]
    design = pd.concat(factors, axis=1).assign(intercept=1.0)
    with warnings.catch_warnings(action="ignore"):  # that a variance is zero
        fit = MixedLM(table.trr_ref, design, table.problem).fit(method="powell", ftol=1e-10)
    parts = [np.var(factor @ fit.fe_params[factor.columns]) for factor in factors]
    parts = np.array([*parts, fit.cov_re.iat[0, 0], fit.scale])
    assert astuple(decomposition(models, "trr_ref"))[:4] == pytest.approx(
        parts / parts.sum(), abs=1e-4
    )


def test_scores_without_any_residual_are_decomposed(trials):
    table = trials.table[trials.table.condition.isin(MAIN[:2]) & (trials.table.model == "small")]
    score = pd.factorize(table.problem)[0] + 4.0 * (table.condition == MAIN[0])
    models = Analysis(replace(trials, table=table.assign(trr_ref=score)), ReportOptions()).models
    parts = np.array([4, np.var(range(10), ddof=1), 0])
    assert astuple(decomposition(models, "trr_ref"))[1:4] == pytest.approx(
        parts / parts.sum(), abs=1e-3
    )
