"""Random nested queries that mean the same to firndb and DuckDB, and have only one right answer.

Every relation has the numbers a, b and c and the string s, so that any may stand in for another.
"""

import random
from collections.abc import Iterator

COLUMNS = "(a bigint not null, b bigint, c bigint, s varchar)"
SMALL = {"t": (14, 4), "u": (9, 3), "v": (5, 100), "e": (0, 100)}  # Rows in all, and in a partition.
LARGE = 80000  # Enough for a plan of several lanes.
STRINGS = ["''", "'x'", "'X'", "'xy'", "'y'", "'longer than twelve bytes'"]
DIRECTIONS = ["", "", "", " desc", " nulls first", " desc nulls last"]
COMPARISONS = [" = ", " = ", " <> ", " < ", " <= ", " > ", " >= ", " is distinct from ", " is not distinct from "]
FRAME_BOUNDS = ["3 preceding", "1 preceding", "current row", "1 following", "2 following"]


def tables(for_firndb: bool) -> Iterator[str]:
    choice = random.Random(1).choice

    def create(name: str, rows: int) -> str:
        return f"create table {name} {COLUMNS}" + f" max_partition_rows = {rows}" * for_firndb

    for name, (count, partition) in SMALL.items():
        yield create(name, partition)
        values = [-1, 0, 1, 2, "null", "null"], [*range(-1, 6), "null", "null"], [*STRINGS, "null", "null"]
        rows = [(i // 2 if name == "t" else i, *map(choice, values)) for i in range(count)]
        if rows:
            yield f"insert into {name} values " + ", ".join("({}, {}, {}, {})".format(*row) for row in rows)
    generated = f"select seq8() i from table(generator(rowcount => {LARGE}))"
    numbers = generated if for_firndb else f"select i from range({LARGE}) r(i)"
    yield create("big", LARGE // 8)
    yield (
        "insert into big select i, nullif(i % 101, 3), case when i > 15000 then i * 7 % 9973 end, "
        f"case when i % 7 > 0 then 'x' || (i % 13)::varchar end from ({numbers})"
    )


class Node:
    """A piece of SQL. To shrink a query, it gives way to one of `simpler`, or to a piece of its kind inside it."""

    def __init__(self, *parts, kind=None, simpler=()):
        self.parts, self.kind, self.simpler = parts, kind, simpler

    def __str__(self) -> str:
        return "".join(map(str, self.parts))

    def inside(self) -> Iterator["Node"]:
        for part in self.parts:
            if isinstance(part, Node):
                yield part
                yield from part.inside()


def listed(items) -> Node:
    return Node(*[part for item in items for part in (", ", item)][1:])


class Grammar:
    """A `scope` lists the aliases whose columns may be read."""

    def __init__(self, seed: str):
        self.random = random.Random(seed)
        self.aliases = 0
        self.names = list("t" * 8 + "u" * 6 + "v" * 4 + "e")
        self.large = self.chance(0.03)
        self.large_is_due = self.large

    def one(self, *options):
        """Only the chosen option is made, if it is a function."""
        option = self.random.choice(options)
        option = option() if callable(option) else option
        return Node(*option) if isinstance(option, list) else option

    def chance(self, probability):
        return self.random.random() < probability

    def maybe(self, probability, *parts):
        return Node(*parts, simpler=[""]) if self.chance(probability) else ""

    def alias(self):
        self.aliases += 1
        return f"q{self.aliases}"

    def digit(self):
        return str(self.random.randrange(5))

    def column(self, scope, names="abc"):
        return Node(f"{self.one(*scope)}.{self.one(*names)}", kind="string" if names == "s" else "number")

    def number(self, scope, subqueries=False):
        if subqueries and self.chance(0.05):
            return Node(self.scalar(scope), kind="number", simpler=["1"])
        if self.chance(0.6):
            return self.column(scope)
        x, y = self.number(scope), self.one(self.column(scope), self.digit())
        value = self.one(
            ["(", x, self.one(" + ", " - ", " * "), y, ")"],
            ["(", x, self.one(" % 2", " * -1"), ")"],
            [self.one("(-", "abs(", "(3 - "), x, ")"],
            ["coalesce(", x, ", ", y, ")"],
            [self.one("coalesce(", "nullif("), x, ", ", y, ")"],
            lambda: ["case when ", self.comparison(scope), " then ", x, self.maybe(0.6, " else ", y), " end"],
            lambda: self.one(["(", self.comparison(scope), ")::int"], ["length(", self.string(scope), ")"]),
            self.digit(),
            self.one(self.digit(), "null::bigint"),
        )
        return Node(value, kind="number")

    def string(self, scope):
        x, y = self.column(scope, "s"), self.one(*STRINGS)
        if self.chance(0.6):
            return x
        value = self.one(y, y, ["coalesce(", x, f", {y})"], ["(", x, f" || {y})"], ["upper(", x, ")"])
        return Node(value, kind="string")

    def comparison(self, scope):
        x, sign = self.column(scope) if self.chance(0.7) else self.number(scope), self.one(*COMPARISONS)
        test = self.one(
            [x, sign, self.digit()],
            [x, " = ", self.digit()],
            [x, sign, self.column(scope)],
            [self.one(x, self.column(scope, "s")), self.one(" is null", " is not null")],
            [x, self.one(" in ", " not in "), f"({self.digit()}, {self.one(self.digit, self.digit, 'null')})"],
            [x, self.one(f" between {self.digit()} and 4", " > -1", " < 99", " > 99")],
            [self.string(scope), self.one([sign, self.one(*STRINGS)], " like 'x%'")],
        )
        return Node("(", test, ")", kind="condition")

    def condition(self, scope, subqueries=True):
        if subqueries and not self.large and self.chance(0.2):
            return Node(self.subquery_test(scope), kind="condition", simpler=["true"])
        if self.chance(0.65):
            return self.comparison(scope) if self.chance(0.95) else self.one("false", "(1 = 1)")
        x, y = self.condition(scope, subqueries), self.comparison(scope)
        test = self.one([x, " and ", y], [x, " or ", y], [x, " or ", y], self.one(["not ", x], ["(", x, ") is null"]))
        return Node("(", test, ")", kind="condition")

    def subquery_source(self, scope, signs=(" = ",)):
        q = self.alias()
        link = self.maybe(0.6, " and ", self.column([q]), self.one(*signs), self.column(scope)) if scope else ""
        local = self.maybe(0.25, " and ", self.comparison([q]))
        return [q], Node(" from ", self.relation(self.one(0, 0, 1)), f" {q} where true", link, local)

    def scalar(self, scope):
        inner, source = self.subquery_source(scope)
        value = self.aggregate(inner)
        value = self.one(value, value, ["coalesce(", value, ", 0) + 1"], ["(", value, " is null)::int"])
        having = self.maybe(0.15, " having ", self.aggregate(inner), self.one(*COMPARISONS), self.digit())
        return Node("(select ", value, source, having, ")")

    def subquery_test(self, scope):
        x, (inner, source) = self.number(scope), self.subquery_source(scope, (" = ", " = ", " = ", " < "))
        return self.one(
            [self.one("", "not "), "exists (select 1", source, ")"],
            [x, self.one(" in", " not in"), " (select ", self.number(inner), source, ")"],
            [x, self.one(" > ", " <= ", " <> "), self.one("any", "all"), " (select ", self.column(inner), source, ")"],
            lambda: [x, self.one(" < ", " = ", " >= "), self.scalar(scope)],
        )

    def aggregate(self, scope):
        call = Node(self.one("sum(", "min(", "max(", "count("), self.maybe(0.2, "distinct "), self.number(scope), ")")
        return Node(self.one(call, call, call, "count(*)"), simpler=["count(*)"])

    def order(self, keys):
        return Node(" order by ", listed(Node(key, self.one(*DIRECTIONS)) for key in keys))

    def total_order(self, q):
        """Rows that tie in it are equal."""
        first = [Node(self.one("-", "1 + "), self.column([q]))] * self.chance(0.2)
        return self.order(first + [f"{q}.{name}" for name in self.random.sample("abcs", 4)])

    def frame(self, unit):
        start, end = sorted(self.random.choices(range(len(FRAME_BOUNDS)), k=2))
        start = self.one(FRAME_BOUNDS[start], FRAME_BOUNDS[start], "unbounded preceding")
        end = self.one(FRAME_BOUNDS[end], FRAME_BOUNDS[end], "unbounded following")
        return f" {unit} between {start} and {end}"

    def window(self, q, by_row=False):
        """Two calls `by_row` in one select could break ties differently."""
        x = self.column([q])
        fold = self.one([self.one("sum(", "min(", "max(", "count("), x, ")"], ["count(", self.one(x, "*"), ")"])
        key = self.one(self.column([q]), Node(self.column([q]), " + ", self.number([q])), self.column([q], "s"))
        over = Node(" over (", self.maybe(0.5, "partition by ", key))
        if by_row:
            over = Node(over, self.total_order(q))
            pick = self.one(["first_value(", x, ")"], ["last_value(", x, ")"], ["nth_value(", x, ", 2)"])
            call = self.one(
                [self.one("row_number()", "row_number()", "ntile(3)"), over],
                [self.one("lag(", "lead("), x, self.maybe(0.4, self.one(", 2, 7", ", 0", ", 3")), ")", over],
                [fold, over, self.frame("rows")],
                [pick, over, self.frame("rows")],
            )
        else:
            ordered = Node(over, self.order([self.one(x, self.column([q]))]))
            rank = self.one("rank()", "dense_rank()")
            call = self.one([fold, over], [fold, ordered], [fold, ordered, self.frame("range")], [rank, ordered])
        return Node(call, ")", simpler=["0"])

    def select(self, numbers, string, distinct=0.15):
        items = [Node(x, " ", name) for x, name in zip(self.random.sample(numbers, 3), "abc", strict=True)]
        return Node("select ", self.maybe(distinct, "distinct "), listed([*items, Node(string, " s")]))

    def values(self, scope, distinct=0.15):
        return self.select([self.number(scope, not self.large) for _ in "abc"], self.string(scope), distinct)

    def where(self, scope):
        return self.maybe(0.25, " where ", self.condition(scope))

    def projected(self, q, source, depth):
        return Node(self.values([q], distinct=0.4), source, self.where([q]))

    def limited(self, q, source, depth):
        rows, offset = self.one(0, 1, 2, 3, 5, 8, 12, "null", "null"), self.maybe(0.5, f" offset {self.one(1, 2, 4)}")
        return Node("select *", source, self.where([q]), self.total_order(q), f" limit {rows}", offset)

    def grouped(self, q, source, depth):
        keys = [f"{q}.{name}" for name in self.random.sample("abcs", self.one(0, 0, 1, 1, 2, 2, 3))]
        numbers = [key for key in keys if key != f"{q}.s" and self.chance(0.85)]
        numbers += [self.aggregate([q]) for _ in range(3 - len(numbers))]
        string = f"{q}.s" if f"{q}.s" in keys else self.one(f"min({q}.s)", f"max({q}.s)", "'x'")
        by = ", ".join(keys)
        if keys and self.chance(0.4):
            by = self.one(f"rollup ({by})", f"cube ({by})", f"grouping sets (({by}), ({keys[0]}))")
        bound = self.one("1", "3", "1" if self.large else lambda: self.scalar([]))
        having = self.maybe(0.25, " having ", self.one(*numbers), self.one(*COMPARISONS), bound)
        return Node(self.select(numbers, string), source, self.where([q]), by and f" group by {by}", having)

    def windowed(self, q, source, depth):
        call = self.window(q, by_row=self.chance(0.5))
        numbers = [self.column([q]), self.one(self.column([q]), self.window(q)), call]
        qualify = self.maybe(0.3, " qualify ", self.one(call, self.window(q)), self.one(" = 1", " <= 2", " > 1"))
        return Node(self.select(numbers, f"{q}.s"), source, self.where([q]), qualify)

    def join_key(self, left, right):
        # Anything looser would multiply the large table.
        if self.large:
            return Node("(", self.column(left), self.one(" = ", " is not distinct from "), f"{right[0]}.a)")
        value = self.random.choice([self.number] * 6 + [self.string])
        sign = self.one(*[" = "] * 6, *[" is not distinct from "] * 3, " is distinct from ", " < ")
        return Node("(", value(left), sign, value(right), ")", kind="condition")

    def joined(self, q, source, depth):
        scope = [q]
        for _ in range(self.one(1, 1, 2)):
            right = [self.alias()]
            on = self.join_key(scope, right)
            if not self.large:
                more = self.one(
                    [" and ", self.join_key(scope, right)],
                    [self.one(" and ", " and ", " or "), self.condition(scope + right, subqueries=False)],
                    [" and ", self.comparison(self.random.choice([scope, right]))],
                )
                bound = self.maybe(0.05, " and ", self.column(scope + right), " <= ", self.scalar([]))
                on = Node(on, self.maybe(0.4, more), bound, kind="condition")
            kind = self.one(" join ", " join ", " left join ", " left join ", " right join ", " full join ")
            other = self.relation(0 if self.large else self.random.randrange(min(depth, 2)))
            source = Node(source, kind, other, f" {right[0]} on ", on)
            scope = scope + right
        return Node(self.values(scope), source, self.where(scope))

    def combined(self, q, source, depth):
        query = self.projected(q, source, depth)
        for _ in range(self.one(1, 1, 2)):
            other = self.alias()
            shape = self.random.choice([self.projected, self.projected, self.grouped])
            branch = shape(other, Node(" from ", self.relation(self.random.randrange(depth)), f" {other}"), depth)
            operator = self.one(*[" union all "] * 4, " union ", " except ", " intersect ")
            query = Node(query, Node(operator, branch, simpler=[""]))
        return query

    def relation(self, depth):
        if depth <= 0:
            name, self.large_is_due = "big" if self.large_is_due else self.one(*self.names), False
            return Node(name, kind="relation")
        shapes = [self.projected, self.limited, self.grouped, self.windowed, self.combined, self.joined]
        [shape] = self.random.choices(shapes, [2, 2, 3, 3, 2, 4])
        q = self.alias()
        source = Node(" from ", self.relation(depth - self.one(1, 1, 1, 2)), f" {q}")
        return Node("(", shape(q, source, depth), ")", kind="relation", simpler=["t"])

    def query(self) -> tuple[Node, bool]:
        """Also says whether the order of its rows is fixed."""
        shared = ""
        if not self.large and self.chance(0.15):
            shared = Node("with w as (select * from ", self.relation(1), " y) ")
            self.names += ["w"] * 20
        source = Node(" from ", self.relation(self.one(1, 2) if self.large else self.one(1, 2, 2, 3)), " z")
        source = Node(source, self.where(["z"]))
        if self.chance(0.5 if self.large else 0.15):
            totals = listed(self.aggregate(["z"]) for _ in range(self.one(1, 2, 3)))
            return Node(shared, "select ", totals, source), False
        columns = self.random.sample("abcs", self.one(1, 2, 4, 4))
        query = Node(shared, "select ", ", ".join(columns), source)
        if self.large:
            return Node(query, self.order(columns), " limit 20"), True
        if self.chance(0.5):
            return Node(query, self.order(columns), self.maybe(0.4, " limit 3")), True
        return query, False
