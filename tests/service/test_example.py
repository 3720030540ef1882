import polars as pl
import pytest

from clew.model.errors import InputError
from clew.service.example import write_example


def read(path):
    if path.suffix == ".jsonl":
        return pl.read_ndjson(path)
    return pl.read_csv(path, infer_schema=False, separator=";" if path.stem == "billing" else ",")


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    paths = write_example(folder, 5000, seed=1)
    return {path.stem: read(path) for path in (*paths, folder / "truth.csv")}


@pytest.mark.parametrize("people", [1, 2, 40])
def test_john_smith_of_leeds_is_in_every_source(tmp_path, people):
    paths = write_example(tmp_path, people, seed=people)

    assert [path.name for path in paths] == ["crm.csv", "billing.csv", "support.jsonl"]
    john = read(paths[0]).filter(id="17").select("first_name", "last_name", "city", "email")
    assert john.rows() == [("John", "Smith", "Leeds", "john.smith@example.com")]
    assert read(paths[2])["name"][0] == "Jon Smith"
    truth = read(tmp_path / "truth.csv")
    assert truth.filter(cluster="0")["id"].to_list() == ["17", "B100001", "u5001"]
    assert truth["cluster"].n_unique() == people


def test_the_truth_names_every_record_once(example):
    for source in ("crm", "billing", "support"):
        ids = example[source].to_series()
        assert ids.is_unique().all()
        assert example["truth"].filter(source=source)["id"].to_list() == ids.to_list()


def test_one_seed_gives_one_example(tmp_path):
    def written(name, seed):
        return [path.read_bytes() for path in write_example(tmp_path / name, 200, seed)]

    assert written("a", 3) == written("b", 3) != written("c", 4)


def test_emails_are_at_reserved_domains(example):
    domains = example["crm"]["email"].drop_nulls().str.extract("@(.*)")

    assert domains.str.contains(r"^example\.(com|org|net)$|\.example$").all()


def test_it_holds_the_cases_that_make_matching_hard(example):
    crm = example["crm"].join(example["truth"].filter(source="crm"), on="id")

    def shared_by_different_people(*columns):
        known = crm.drop_nulls(columns).filter(pl.col("birth_date") != "1900-01-01")
        return known.filter(pl.col("cluster").n_unique().over(columns) > 1).height

    assert shared_by_different_people("street", "last_name", "birth_date") > 10  # twins
    assert shared_by_different_people("street", "last_name", "first_name") > 10  # fathers and sons
    assert crm["cluster"].is_duplicated().sum() > 100
    assert crm["last_name"].n_unique() > 1500


def test_an_example_of_nobody_is_refused(tmp_path):
    with pytest.raises(InputError, match="at least one person"):
        write_example(tmp_path, 0, seed=1)
