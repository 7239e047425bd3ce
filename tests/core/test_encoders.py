import numpy as np
import pytest

from whichfacts.core.encoders import Encoder, distance
from whichfacts.core.errors import InputError


def test_distance_is_one_minus_the_cosine():
    assert distance(np.array([3, 4]), np.array([4, 3])) == pytest.approx(1 - 24 / 25)


def test_short_texts_get_the_encoders_own_vectors():
    from sentence_transformers import SentenceTransformer

    texts = ["A coating stops the cathode dissolving.", "Dendrites pierce the separator."]
    expected = SentenceTransformer(Encoder().name).encode(texts, normalize_embeddings=True)
    assert Encoder().encode(texts) == pytest.approx(expected, abs=1e-3)


@pytest.fixture(params=[1, 2])
def threads(request):
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield
    torch.set_num_threads(before)


def test_a_vector_does_not_depend_on_its_batch(threads):
    parts = "anode", "cell", "film", "pack"
    texts = ["Yes.", *(f"The {part} swells. " * n for part in parts for n in (1, 3, 9, 10))]
    alone = np.vstack([Encoder().encode([text]) for text in texts])
    assert np.array_equal(Encoder().encode(texts), alone)


def test_the_end_of_a_long_text_counts():
    opening = "The cathode cracks as it cycles. " * 60
    endings = "Coat it with alumina. " * 60, "Bake a lemon cake. " * 60
    assert distance(*Encoder().encode([opening + ending for ending in endings])) > 0.1


def test_an_unknown_encoder_is_bad_input(tmp_path):
    with pytest.raises(InputError, match="Cannot load the encoder"):
        Encoder(str(tmp_path / "absent")).encode(["text"])
