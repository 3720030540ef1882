"""One whole Splink run: `python -m benchmarks.splink_people FOLDER LINKS.csv`. It never reads the truth."""

import sys
from pathlib import Path

import duckdb
import pyarrow as pa
from nicknames import NickNamer
from splink import DuckDBAPI, Linker, SettingsCreator, block_on
from splink.comparison_level_library import CustomLevel, ElseLevel, ExactMatchLevel, NullLevel
from splink.comparison_library import CustomComparison, ExactMatch

HERE = Path(__file__).parent
THRESHOLD = 0.9  # On 20,000 records, F1 is level from 0.3 to 0.9 and falls above that.
RANDOM_PAIRS = 5e6
TRAINING_PAIRS = 1e5


def link(folder: Path, output: Path) -> None:
    connection = duckdb.connect()
    connection.register("nicknames", _nicknames())
    connection.execute("SET VARIABLE folder = ?", [str(folder)])
    connection.execute((HERE / "clean.sql").read_text())

    linker = Linker(DuckDBAPI(connection).register("people"), _settings(), log_level="WARNING")
    _train(linker)
    scored = linker.inference.predict(threshold_match_probability=THRESHOLD)
    links = scored.query_sql((HERE / "relatives.sql").read_text())
    clusters = linker.clustering.cluster_pairwise_predictions_at_threshold(links, THRESHOLD)
    clusters.as_duckdbpyrelation().select("source, id, cluster_id AS entity").write_csv(str(output))


def _nicknames() -> pa.Table:
    """Each nickname with every name that it may stand for, itself included."""
    formal = NickNamer().canonical_lookup
    return pa.table(
        {"nickname": list(formal), "formal_names": [[nickname, *names] for nickname, names in formal.items()]}
    )


def _settings() -> SettingsCreator:
    # relatives.sql reads levels by number. They count up from 0, which is the last of each list.
    given = [
        NullLevel("given"),
        ExactMatchLevel("given", term_frequency_adjustments=True),
        CustomLevel(f"list_has_any(formal_names_l, formal_names_r) OR {_one_slip('given')}"),
        CustomLevel("starts_with(given_l, given_r) OR starts_with(given_r, given_l)"),
        CustomLevel("left(given_l, 1) = left(given_r, 1)"),
        ElseLevel(),
    ]
    family = [
        NullLevel("family"),
        ExactMatchLevel("family", term_frequency_adjustments=True),
        CustomLevel(_one_slip("family")),
        ElseLevel(),
    ]
    # One comparison, because a street, a postcode and a city agree or differ together.
    home = [
        NullLevel("street"),
        CustomLevel("street_l = street_r OR postcode_l = postcode_r"),
        ExactMatchLevel("city", term_frequency_adjustments=True),
        ElseLevel(),
    ]
    return SettingsCreator(
        link_type="dedupe_only",
        comparisons=[
            CustomComparison([*given], "given"),
            CustomComparison([*family], "family"),
            CustomComparison([*home], "home"),
            # No birth date is mistyped here, so training never sees a match that disagrees on one.
            ExactMatch("born").configure(m_probabilities=[0.999, 0.001]),
            ExactMatch("email").configure(term_frequency_adjustments=True),
            ExactMatch("phone").configure(term_frequency_adjustments=True),
        ],
        blocking_rules_to_generate_predictions=[
            block_on("born", "family"),
            block_on("born", "given"),
            block_on("email"),
            block_on("phone"),
            block_on("street"),
            block_on("postcode", "family"),
        ],
    )


def _one_slip(column: str) -> str:
    """The edit distance is slow, so cheap tests go before it."""
    one, other = f"{column}_l", f"{column}_r"
    return (
        f"CASE WHEN left({one}, 1) = left({other}, 1) AND abs(length({one}) - length({other})) <= 1 "
        f"THEN damerau_levenshtein({one}, {other}) <= 1 ELSE false END"
    )


def _train(linker: Linker) -> None:
    certain = [block_on("email", "born"), block_on("phone", "given"), block_on("given", "family", "born")]
    linker.training.estimate_probability_two_random_records_match([*certain], recall=0.8)
    linker.training.estimate_u_using_random_sampling(max_pairs=RANDOM_PAIRS, seed=1)
    for rule in (block_on("email"), block_on("given", "family", "born")):
        linker.training.estimate_parameters_using_expectation_maximisation(
            rule, estimate_without_term_frequencies=True, max_pairs=TRAINING_PAIRS
        )


if __name__ == "__main__":
    link(Path(sys.argv[1]), Path(sys.argv[2]))
