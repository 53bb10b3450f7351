"""Statements that are compiled once and then go straight to the database's driver.

A look-up by key takes SQLite about a tenth of the time that SQLAlchemy spends around it, so those
that every job makes are run this way. The rest use the connection as usual.
"""

from collections import namedtuple
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sqlalchemy import JSON, Boolean, ColumnElement, Connection, Dialect, Text, bindparam
from sqlalchemy.dialects import postgresql
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

_LIST = JSON().with_variant(postgresql.ARRAY(Text), "postgresql")


class _OneOf(FunctionElement[bool]):
    inherit_cache = True


@compiles(_OneOf)
def _compile_one_of(element: _OneOf, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(each, **options) for each in element.clauses)
    if compiler.dialect.name == "sqlite":
        return f"{column} IN (SELECT value FROM json_each({values}))"
    return f"{column} = ANY({values})"


def one_of(column: ColumnElement[str], name: str) -> ColumnElement[bool]:
    """`column IN name`, where the list of texts is one parameter and so may have any length."""
    return _OneOf(column, bindparam(name, type_=_LIST))


class Prepared:
    """Call it with a connection and the parameters, for a list of named tuples.

    As with `Connection.execute`, parameters that are named after columns are what an INSERT or
    UPDATE sets.
    """

    def __init__(self, statement: Any) -> None:
        self._statement = statement
        self._compiled: dict[tuple[str, ...], _Compiled] = {}

    def __call__(self, db: Connection, /, **values: Any) -> list[Any]:
        compiled, cursor = self._for(db.dialect, values), db.connection.cursor()
        cursor.execute(compiled.sql, compiled.parameters(values))
        return compiled.rows(cursor) if cursor.description else []

    def many(self, db: Connection, rows: Sequence[Mapping[str, Any]]) -> None:
        """Run it once for each of the rows, which all have the same names."""
        if rows:
            compiled = self._for(db.dialect, rows[0])
            db.connection.cursor().executemany(compiled.sql, list(map(compiled.parameters, rows)))

    def _for(self, dialect: Dialect, values: Mapping[str, Any]) -> "_Compiled":
        key = (dialect.name, *values)
        if key not in self._compiled:
            self._compiled[key] = _Compiled(self._statement, dialect, list(values))
        return self._compiled[key]


class _Compiled:
    def __init__(self, statement: Any, dialect: Dialect, names: list[str]) -> None:
        if statement.is_insert:  # or it would fetch the new row's key
            statement = statement.inline()
        compiled = statement.compile(dialect=dialect, column_keys=names)
        self.sql: str = compiled.string
        self._order = compiled.positiontup
        binds = {name: bind for bind, name in compiled.bind_names.items()}
        self._constants = {name: bind.value for name, bind in binds.items() if not bind.required}
        self._encoders = {
            name: encode
            for name, bind in binds.items()
            if (encode := bind.type.dialect_impl(dialect).bind_processor(dialect))
        }
        columns = statement.exported_columns
        self._row = namedtuple("Row", columns.keys())._make  # type: ignore[attr-defined]
        # The drivers return text and numbers as they are wanted.
        self._decoders: list[tuple[int, Callable[[Any], Any]]] = [
            (index, decode)
            for index, column in enumerate(columns)
            if isinstance(column.type, JSON | Boolean)
            and (decode := column.type.dialect_impl(dialect).result_processor(dialect, None))
        ]

    def parameters(self, values: Mapping[str, Any]) -> Any:
        named = {**self._constants, **values}
        for name, encode in self._encoders.items():
            named[name] = encode(named[name])
        return named if self._order is None else [named[name] for name in self._order]

    def rows(self, cursor: Any) -> list[Any]:
        rows = cursor.fetchall()
        if self._decoders:
            rows = list(map(list, rows))
            for row in rows:
                for index, decode in self._decoders:
                    row[index] = decode(row[index])
        return list(map(self._row, rows))
