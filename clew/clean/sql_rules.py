"""Checks, on DuckDB's own syntax tree, that an SQL text is one expression over one row's values."""

import json
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Node = dict[str, Any]

_LONGEST_EXPRESSION = 10_000
_WIDEST_PADDING = 1_000
_ROW_WISE = {
    *("BETWEEN", "CASE", "CAST", "COLLATE", "COLUMN_REF", "COMPARISON", "CONJUNCTION", "CONSTANT"),
    *("FUNCTION", "LAMBDA", "OPERATOR", "TYPE"),
}
_DESCRIPTIONS = {"SUBQUERY": "a subquery", "WINDOW": "a window function", "STAR": "* or COLUMNS"}
# DuckDB calls these consistent, but they read the clock or the installation.
_IMPURE = {"age", "version", "json_serialize_plan", "json_serialize_sql", "json_deserialize_sql"}
# These make a value of any size from a short text, and DuckDB's memory limit does not count single values.
_UNBOUNDED = {
    *("repeat", "range", "generate_series", "list_resize", "array_resize", "bitstring", "bar"),
    *("printf", "format", "list_reduce", "array_reduce", "reduce", "equi_width_bins"),
}
# Functions that SQL calls without brackets, and that the parser therefore reports as columns.
_BARE_FUNCTIONS = {
    *("current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"),
    *("current_user", "current_role", "current_catalog", "current_schema", "session_user"),
}
_FUNCTIONS = """
    SELECT function_name, list(macro_definition) FILTER (function_type = 'macro')
    FROM duckdb_functions()
    GROUP BY function_name
    HAVING bool_or(function_type = 'macro' OR function_type = 'scalar' AND stability = 'CONSISTENT')
       AND NOT bool_or(function_type = 'scalar' AND stability = 'VOLATILE')
"""


class ExpressionError(Exception):
    """What is wrong with an expression, worded to follow the name of its column."""


def checked_columns(database: "DuckDBPyConnection", expression: str) -> set[str]:
    """The columns that the expression reads. Raises ExpressionError if it could read anything else."""
    if len(expression) > _LONGEST_EXPRESSION:
        raise ExpressionError(f"is over {_LONGEST_EXPRESSION:,} characters long. Split it into several.")
    columns, variables = set(), set()
    try:
        nodes = list(_nodes(_parsed(database, expression)))
    except RecursionError:
        raise ExpressionError("is nested too deeply. Split it into several.") from None
    for node in nodes:
        if node["class"] not in _ROW_WISE:
            used = _DESCRIPTIONS.get(node["class"], "something other than columns, constants and functions")
            raise ExpressionError(f"uses {used}. It can use only the values of its own row.")
        if node["class"] == "FUNCTION":
            _check_function(database, node)
            # In `name.upper()`, the column stands where a schema would.
            columns |= {node["schema"]} - {"", "main", "pg_catalog"}
        elif node["class"] == "COLUMN_REF":
            columns.add(node["column_names"][0])
        elif node.get("syntax_type") == "LAMBDA_KEYWORD":
            variables |= {n["column_names"][0] for n in _nodes(node["lhs"]) if n["class"] == "COLUMN_REF"}
    if bare := _BARE_FUNCTIONS & {column.lower() for column in columns}:
        raise _refusal(min(bare))
    return columns - variables


def _check_function(database: "DuckDBPyConnection", call: Node) -> None:
    name = call["function_name"].lower()
    if name in _UNBOUNDED:
        raise ExpressionError(f"uses {name}, whose result can be of any size. Use concat, lpad or rpad.")
    if name in _IMPURE or name not in _functions():
        raise _refusal(name)
    if name in ("lpad", "rpad") and len(call["arguments"]) > 1:
        width = call["arguments"][-2]["expression"].get("literal", {}).get("text", "")
        if not width.isdecimal() or int(width) > _WIDEST_PADDING:
            raise ExpressionError(f"must give {name} its width as a number, of at most {_WIDEST_PADDING:,}.")
    for definition in _functions()[name] or ():
        try:
            checked_columns(database, definition)
        except ExpressionError:
            raise _refusal(name) from None


def _refusal(function: str) -> ExpressionError:
    return ExpressionError(
        f"uses {function}, which is unknown or depends on more than its arguments. "
        "Use DuckDB's text, number, date, list and JSON functions on the row's own values."
    )


@cache
def _functions() -> dict[str, list[str] | None]:
    """The functions that give one result for the same arguments, and the macros with their definitions."""
    import duckdb

    with duckdb.connect() as database:
        return dict(database.execute(_FUNCTIONS).fetchall())


def _parsed(database: "DuckDBPyConnection", expression: str) -> Node:
    def statements(sql: str) -> list[Node]:
        [(text,)] = database.execute("SELECT json_serialize_sql(?)", [f"SELECT {sql}"]).fetchall()
        tree = json.loads(text)
        if tree["error"]:
            raise ExpressionError(f"is not one SQL expression: {tree['error_message'].splitlines()[0]}.")
        return [statement["node"] for statement in tree["statements"]]

    # Apart from its one selected item, the statement must be the same as the barest one.
    [bare], (first, *others) = statements("1"), statements(expression) or [{}]
    selected: list[Node] = first.get("select_list", [])
    if others or len(selected) != 1 or first | {"select_list": []} != bare | {"select_list": []}:
        raise ExpressionError("must be one SQL expression, such as lower(email), with no clause after it.")
    return selected[0]


def _nodes(tree: object) -> Iterator[Node]:
    if isinstance(tree, dict):
        if "class" in tree:
            yield tree
        tree = list(tree.values())
    if isinstance(tree, list):
        for branch in tree:
            yield from _nodes(branch)
