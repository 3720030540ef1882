"""The main job, on nine real exports about the same sites, with no options."""

from tests.hubs import data, shared


def test_nine_real_files_become_sites_that_a_misspelt_search_finds(hub):
    folder = shared("data/chicago_sites")
    hub.ingest(*(path for path in sorted(folder.glob("*.csv")) if path.stem != "truth"))
    assert hub.evaluate(folder / "truth.csv").f1 >= 0.85

    fields = "name values { property chosen records { source } }"
    (site,) = data(hub, f'{{ search(text: "gads hil centre sinai", first: 1) {{ nodes {{ {fields} }} }} }}')[
        "search"
    ]["nodes"]
    assert "Gads Hill" in site["name"]
    streets = [value for value in site["values"] if value["property"] == "street"]
    assert sum(value["chosen"] for value in streets) == 1
    assert len({record["source"] for value in streets for record in value["records"]}) >= 3
    assert hub.verify() == []
