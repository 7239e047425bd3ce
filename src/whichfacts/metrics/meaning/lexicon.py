"""The closed classes of words. A word that is in none of them is taken to matter."""

import regex


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


FILLERS = _words("""
    a an the of in on at is are was were be been being am s do does did has have had will would
    it its this that these those there here i you your we our they their them which who whom what
    as also very just indeed actually really however therefore thus
""")
"""Never what an answer says."""

LINKS = _words("""
    by to from for with into onto he him his she her whose where when how why both each such about
    approximately around roughly exactly
""")
"""Harmless when one answer has them and the other does not, but not in place of one another."""

ASIDES = _words("""
    answer answers reply question fact facts based according information provided given context
    knowledge graph text passage say says think believe seems appears mentioned stated listed
    following called named known likely probably perhaps apparently clearly certainly my
    include includes included including
""")
"""Talk about the answer, in a reply. In a gold answer they are ordinary words."""

ASIDE_PHRASES = regex.compile(
    r"""\b(?: (?:as|so)\ far\ as\ I\ (?:can\ tell|can\ see|know) | all\ things\ considered
    | in\ (?:short|brief|summary|conclusion|my\ (?:opinion|view)|other\ words) | of\ course
    | to\ (?:sum\ up|my\ knowledge|be\ (?:brief|precise|exact)) | most\ (?:likely|probably)
    | (?:going|judging)\ (?:by|from) | (?:comes|boils)\ down\ to | according\ to | turns\ out
    | (?:after|on|upon)\ (?:\w+\ )?(?:thought|reflection|consideration|review) | not\ only
    | (?<=[.!?]\ )(?:thanks|thank\ you)(?=[.!]|$)
    | (?:no|without\ (?:a\ )?)\ ?doubt
    | (?:the|these)\ \w+\ (?:show|indicate|suggest|state|say|reveal|tell\ us)s?\ that
    | from\ what\ (?:is|I|we)(?:\ \w+){1,3}(?=,)
    | (?<=^|[.!?]\ )(?:well|so|now|okay|ok|overall|briefly|honestly|basically|unfortunately)(?=,)
    )\b""",
    regex.IGNORECASE | regex.VERBOSE,
)

ENGLISH_NEGATIONS = _words("""
    not no never none neither nor nobody nothing nowhere without hardly scarcely barely rarely
    seldom unlikely unable fail fails failed non
""")
NEGATIONS = ENGLISH_NEGATIONS | _words("""
    nicht kein keine keinen keinem keiner keines keineswegs nie niemals nichts nein ohne kaum
    ne pas jamais aucun aucune rien sans nunca jamas ningun ninguna ninguno tampoco nao nenhum
    nessun nessuno senza niet geen nooit ikke inte aldrig ingen ei nem degil tidak bukan khong
    не нет никогда ни без ні δεν μη όχι לא אין لا ليس غير لم لن नहीं मत
    不 没 沒 非 无 無 未 勿 ない ません 안 못 않 없 아니 ไม่
""")
NEGATING_PREFIXES = ("un", "in", "im", "il", "ir", "non", "dis", "anti", "ant", "a", "ab")
OPPOSED_PREFIXES = (
    *(("hyper", "hypo"), ("in", "de"), ("in", "ex"), ("im", "ex"), ("inter", "intra")),
    *(("endo", "exo"), ("micro", "macro"), ("pre", "post"), ("up", "down"), ("over", "under")),
    *(("homo", "hetero"), ("max", "min"), ("en", "dis"), ("as", "des"), ("ac", "de")),
)

REJECTIONS = _words("""
    avoid stop discontinue cease quit withhold withdraw suspend skip omit exclude reject replace
    abandon drop ditch discard dismiss disregard ignore forget remove cancel ban prohibit forbid
    deprecate contraindicate supersede refrain except unlike swap
""")
"""They turn something down with no "not": "Avoid aspirin", "Aspirin was withdrawn"."""
FAULTS = _words("""
    wrong incorrect false mistake mistaken error typo obsolete outdated unsafe unsuitable
    inappropriate inadvisable ineffective dangerous harmful bad poor worse worst distractor
    irrelevant withdrawn withheld forbidden
""")
"""What a thing is called in order to turn it down: "Aspirin is unsuitable"."""
ENDORSEMENTS = _words("""
    take use give start continue keep try choose pick prescribe recommend suggest advise prefer
    treat suitable appropriate choice
""")
CORRECTIONS = _words("instead rather actually correction wait oops sorry really now nowadays")
TURNS = CORRECTIONS | _words("but however though although yet so hence therefore thus today maybe")
"""After one of these, a reply may settle on something else."""
PASSED_OVER = _words("than over against versus vs formerly previously allergic")
"""What follows one of these is not the choice: "warfarin over aspirin"."""

AND = _words("and & plus")
CLAUSE_OPENERS = _words("but although though whereas while because instead")
QUALIFIERS = _words("but only unless except if although though")
ORDER_WORDS = _words("""
    order ordered sequence rank ranked ranking sort sorted step steps stage stages route path
    then before after next later earlier respectively chronologically 1
""")
"""They make the order of a list count. "First" is read as 1."""

YES = _words("yes yeah yep true correct ja oui si sim да 是 是的 对 はい")
NO = _words("no nope false incorrect nein non nee nao нет 否 不是 いいえ")
AUXILIARIES = _words("""
    is are was were am do does did has have had can could will would should shall may might must
""")
QUESTION_WORDS = _words("what which who whom whose when where why how name list")


def are_opposites(word: str, other: str) -> bool:
    """Whether two lower-case words differ by a prefix that reverses them: safe and unsafe."""
    shorter, longer = sorted((word, other), key=len)
    if len(shorter) <= 3 or shorter[-3:] != longer[-3:]:
        return False
    return any(longer == prefix + shorter for prefix in NEGATING_PREFIXES) or any(
        word.startswith(a) and other.startswith(b) and word[len(a) :] == other[len(b) :]
        for pair in OPPOSED_PREFIXES
        for a, b in (pair, pair[::-1])
    )
