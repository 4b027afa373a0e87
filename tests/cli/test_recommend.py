from pathlib import Path

import pytest

import vecinos

RATINGS = [
    *(("u1", item, 5) for item in ("007", "7", "20")),
    *(("u2", item, 4) for item in ("007", "20", "30")),
    ("u3", "007", 4.5),
    ("u3", "7", 1),
    ("u4", "40", 5),
]
TITLES = [("007", "Él (1953)"), ("7", "Alien"), ("20", "Alien 3"), ("30", "Up"), ("40", "Up 1999")]


@pytest.fixture(autouse=True)
def _files(shell):
    shell.write("ratings.csv", "user,item,rating", RATINGS)
    shell.write("titles.csv", "item,title", TITLES)


def items(facts):
    return [entry["item"] for entry in facts["results"]]


def test_suggestions_are_the_library_s_with_reasons_and_titles(shell):
    model = vecinos.ItemRecommender().fit(*zip(*RATINGS, strict=True))
    facts = shell.json("recommend ratings.csv --user u3 --titles titles.csv")
    assert items(facts) == ["20", "30"]
    assert [entry["score"] for entry in facts["results"]] == model.recommend("u3")[1].tolist()
    first = shell.table("recommend ratings.csv --user u3 --titles titles.csv")[0]
    assert (first["title"], first["because"]) == ("Alien 3", "Él (1953)")
    similar = shell.json("recommend ratings.csv --item 007 -k 2")
    assert items(similar) == model.similar_items("007", 2)[0].tolist()


@pytest.mark.parametrize(
    ("header", "line", "option"),
    [
        ("userId,movieId,rating,timestamp", "{u},{i},{r},964982703", ""),
        ("Valoración;Producto;id_cliente", "{comma};{i};{u}", ""),
        ("a,b,c", "{r},{i},{u}", "--columns c,b,a"),
        ("", "{u}\t{i}\t{r}\t964982703", "--no-header"),
    ],
)
def test_other_layouts_give_the_same(shell, header, line, option):
    lines = [line.format(u=u, i=i, r=r, comma=str(r).replace(".", ",")) for u, i, r in RATINGS]
    Path("other.csv").write_text("\n".join([header, *lines]).strip(), encoding="utf-8")
    expected = shell.json("recommend ratings.csv --user u3")
    assert shell.json(f"recommend other.csv --user u3 {option}") == expected


def test_likes_and_the_least_rating(shell):
    shell.write("likes.csv", "user,item,when", [(u, i, 964982703) for u, i, _ in RATINGS])
    for command in "likes.csv", "ratings.csv --min-rating 1":
        reasons = shell.json(f"recommend {command} --user u3")["results"][0]["because"]
        assert {reason["item"] for reason in reasons} == {"007", "7"}
    shell.write("odd.csv", "user,item,grade", RATINGS)
    assert "ratings in 'grade'" in shell.ok("recommend odd.csv --user u3").err


def test_missing_values(shell):
    shell.write("gaps.csv", "user,item,rating", [*RATINGS, ("", "7", 5), ("u3", "20", "")])
    assert items(shell.json("recommend gaps.csv --user u3")) == ["30"]
    assert "1 row with no user or no item" in shell.ok("recommend gaps.csv --user u3").err


@pytest.mark.parametrize(("typed", "item"), [("7", "7"), ("ALIEN", "7"), ("el", "007")])
def test_an_item_by_id_or_title(shell, typed, item):
    assert shell.json(f"recommend ratings.csv --titles titles.csv --item {typed}")["item"] == item


def test_several_items_are_the_likes_of_a_new_user(shell):
    model = vecinos.ItemRecommender().fit(*zip(*RATINGS, strict=True))
    facts = shell.json("recommend ratings.csv --item 7 --item 30")
    assert facts["items"] == [{"item": "7"}, {"item": "30"}]
    assert items(facts) == model.recommend_for(["7", "30"])[0].tolist() == ["20", "007"]
    assert "who like '7', '30'" in shell.ok("recommend ratings.csv --item 7 --item 30").out


def test_several_users_are_all_answered(shell):
    users = "u3", "u4", "u1"
    command = "recommend ratings.csv" + "".join(f" --user {user}" for user in users)
    alone = {user: shell.json(f"recommend ratings.csv --user {user}")["results"] for user in users}
    expected = [{"user": user} | entry for user in users for entry in alone[user]]
    assert shell.json(command)["results"] == expected
    assert [row["user"] for row in shell.table(command)] == ["u3", "u3", "u1"]


def test_options_without_effect_get_notes(shell):
    assert "-k has no effect" in shell.ok("recommend ratings.csv --save model -k 3").err
    assert "--decimal has no effect" in shell.ok("recommend model --user u3 --decimal ,").err


def test_nothing_to_say(shell):
    assert shell.ok("recommend ratings.csv --user u4").out.startswith("Nothing to suggest")
    assert shell.table("recommend ratings.csv --item 40") == []


def test_a_saved_model_keeps_its_titles(shell):
    questions = ["--user u3", "--item alien"]
    fresh = [shell.json(f"recommend ratings.csv --titles titles.csv {q}") for q in questions]
    shell.ok("recommend ratings.csv --titles titles.csv --save model")
    Path("ratings.csv").unlink()
    assert [shell.json(f"recommend model {q}") for q in questions] == fresh
    assert vecinos.load("model").recommend("u3")["item"].to_list() == ["20", "30"]
    assert "cannot change it" in shell.refusal("recommend model --user u3 --min-rating 2")


def test_files_saved_from_python(shell):
    vecinos.save(vecinos.ItemRecommender().fit([0, 1, 1], [0, 0, 30]), "model")
    assert shell.table("recommend model --user 0 --titles titles.csv")[0]["title"] == "Up"
    vecinos.save(vecinos.TextIndex().fit(["a"]), "index")
    assert "not a TableRecommender" in shell.refusal("recommend index --user 0")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "give one of"),
        ("--user u1 --item 7", "give one of"),
        ("--all", "needs -o"),
        ("--evaluate -o out.csv", "does not go with -o"),
        ("--popular --among ratings.csv -o ratings.csv", "overwrite"),
        ("--user u9", "user 'u9' has no ratings"),
        ("--item 1999 --titles titles.csv", "item '1999' has no ratings"),
        ("--user u1 --columns user", "USER,ITEM"),
        ("--user u1 --columns 2,3,1", "line 2"),
        ("--user u1 --columns 1,2 --min-rating 3", "needs a column of ratings"),
        ("--user u1 --min-rating 6", "No rating reaches 6"),
        ("--user u1 --titles titles.csv -o titles.csv", "overwrite"),
    ],
)
def test_refusals(shell, options, cause):
    assert cause in shell.refusal(f"recommend ratings.csv {options}")


def test_a_title_that_fits_two_items(shell):
    shell.write("twins.csv", "id,name", [("7", "Emma (1996)"), ("20", "Emma (2009)")])
    message = shell.refusal("recommend ratings.csv --titles twins.csv --item emma")
    assert "'20: Emma (2009)', '7: Emma (1996)'" in message


def test_a_new_user(shell):
    model = vecinos.TableRecommender().fit("ratings.csv")
    for option, liked, first in ("--likes 30", [30], "20"), ("--popular", [], "007"):
        found = shell.json(f"recommend ratings.csv {option}")["results"]
        assert found == model.recommend_for(liked).drop("rank").to_dicts()
        assert found[0]["item"] == first


def test_all_users(shell):
    model = vecinos.TableRecommender().fit("ratings.csv", titles="titles.csv")
    expected = model.recommend(["u1", "u2", "u3", "u4"]).drop("because")
    assert model.recommend_all().equals(expected)
    assert model.recommend_all("u3", among=[30])["title"].to_list() == ["Up"]
    found = shell.table("recommend ratings.csv --titles titles.csv --all")
    assert found == [{key: str(cell) for key, cell in row.items()} for row in expected.to_dicts()]
    vecinos.save(vecinos.ItemRecommender().fit([0, 1, 1], [0, 0, 30]), "model")
    assert shell.table("recommend model --all --titles titles.csv")[0]["title"] == "Up"


@pytest.mark.parametrize("stock", ["30\n99\n", "30", "price,item\n20,30\n", "sku\n30\n"])
def test_among(shell, stock):
    Path("stock.csv").write_text(stock)
    for question in "--user u3", "--item 007", "--likes 007", "--popular", "--all":
        found = shell.table(f"recommend ratings.csv {question} -k 1 --among stock.csv")
        assert {row["item"] for row in found} == {"30"}


def test_among_a_bare_list_of_words(shell):
    shell.write("likes.csv", "user,item", [(1, "tea"), (1, "milk"), (2, "jam")])
    Path("stock.txt").write_text("tea\njam\n")
    assert items(shell.json("recommend likes.csv --popular --among stock.txt")) == ["jam", "tea"]
    assert "no item with" in shell.refusal("recommend ratings.csv --popular --among stock.txt")


def test_evaluate(shell):
    scores = vecinos.ItemRecommender().fit(*zip(*RATINGS, strict=True)).evaluate(1, random_state=3)
    facts = shell.json("recommend ratings.csv --evaluate -k 1 --seed 3")
    assert facts == {"n_users": 4, "n_items": 5} | scores
    assert "each of 2 users" in shell.ok("recommend ratings.csv --evaluate").out


def write_tastes(shell, name, loved, hated):
    """Ana likes tea. Those who do too love scones and hate coffee."""
    tastes = ("tea", loved), ("scones", loved), ("coffee", hated)
    rows = [(user, item, value) for user in range(10) for item, value in tastes]
    shell.write("tastes.csv", f"user,item,{name}", [*rows, ("ana", "tea", loved)])


def for_ana(shell, options=""):
    return {e["item"] for e in shell.json(f"recommend tastes.csv --user ana {options}")["results"]}


@pytest.mark.parametrize(
    ("name", "loved", "hated"), [("score", 18, 4), ("Book-Rating", 900, 50), ("grade", 5, 2)]
)
def test_a_low_rating_is_no_like_on_any_scale(shell, name, loved, hated):
    write_tastes(shell, name, loved, hated)
    assert for_ana(shell) == {"scones"}


@pytest.mark.parametrize("name", ["plays", "quantity", "price", "order_id"])
def test_counts_and_other_numbers_make_every_row_a_like(shell, name):
    write_tastes(shell, name, 8, 1)
    assert for_ana(shell) == {"scones", "coffee"}


@pytest.mark.parametrize(("loved", "hated"), [(5, 1), (90, 10), ("true", "false")])
def test_a_column_that_may_hold_ratings_is_asked_about(shell, loved, hated):
    write_tastes(shell, "opinion", loved, hated)
    assert "--columns user,item,opinion" in shell.refusal("recommend tastes.csv --user ana")
    assert for_ana(shell, "--columns user,item,opinion") == {"scones"}
    assert for_ana(shell, "--columns user,item") == {"scones", "coffee"}


@pytest.mark.parametrize("flag", ["--likes", "--item"])
def test_a_basket_with_an_unknown_item(shell, flag):
    command = f"recommend ratings.csv {flag} 99 {flag} 30"
    facts = shell.json(command)
    assert (facts["items"], facts["unknown"]) == ([{"item": "30"}], ["99"])
    assert facts["results"] == shell.json(f"recommend ratings.csv {flag} 30")["results"] != []
    assert "warning: passing over 1 item with no ratings: '99'" in shell.ok(command).err
    assert "'98' has no ratings" in shell.refusal(f"recommend ratings.csv {flag} 98 {flag} 99")
    assert "'u9' has no ratings" in shell.refusal("recommend ratings.csv --user u1 --user u9")
