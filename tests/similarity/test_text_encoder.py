import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError

from vecinos import TextEncoder, TextIndex

TEXTS = ["Perdí mi tarjeta", None, "¿Cuál es la comisión?", "Cambiar el PIN de la tarjeta"]


def test_products_are_the_scores_of_an_index():
    encoder, queries = TextEncoder(), ["tarjetas", "la comision de la tarjeta", ""]
    documents = encoder.fit_transform(TEXTS).toarray()
    np.testing.assert_array_equal(TextEncoder().fit(TEXTS).transform(TEXTS).toarray(), documents)
    assert np.linalg.norm(documents, axis=1) == pytest.approx([1, 0, 1, 1])
    ids, scores = TextIndex().fit(TEXTS).search(queries)
    products = encoder.transform_queries(queries) @ documents.T
    assert np.take_along_axis(products, ids, axis=1) == pytest.approx(scores)
    assert encoder.transform([]).shape == (0, encoder.n_features_out_)


def test_one_column_among_others():
    frame = pd.DataFrame({"text": ["ab", "b"], "size": [3, 4]})
    columns = make_column_transformer(
        (TextEncoder(), "text"), remainder="passthrough", sparse_threshold=0
    )
    rows, names = columns.fit_transform(frame), columns.get_feature_names_out()
    assert {*names[rows[1] > 0]} == {
        *(f"textencoder__{ngram}" for ngram in (" b", "b ", " b ")),
        "remainder__size",
    }


def test_misuse():
    with pytest.raises(NotFittedError):
        TextEncoder().transform(TEXTS)
    with pytest.raises(ValueError, match="one column of texts"):
        TextEncoder().fit("a single text")
