"""The rewriter of launches and kernels, on seeded text."""

import random
import re

import pytest

from hostcann.kernels.rewrite import rewrite
from hostcann.kernels.tokens import GLOBAL_MARK, SourceError

# Tokens are written with a space between them.
NAMES = [
    "k",
    "a :: k",
    ":: k",
    "k < int >",
    "a < 1 > :: k < b < ( 2 > 1 ) > , 3 >",
    "( * table [ 1 ] )",
]
VALUES = [
    "n",
    "n >> 1",
    "f ( a , b )",
    "g < h < i < int > > > ( 1 )",
    "1'000",
    "p -> q [ 2 ]",
    "a > b",
]
ARGUMENTS = [*VALUES, "{ 1 , 2 }", '">>>(x)"', "'<'", 'R"x(")<<<\n)x"', "[ & ] { return 1 ; } ( )"]
BYSTANDERS = [
    'puts ( "k<<<1>>>(2)" ) ;',
    "v < v < v < int > > > x ( 1 ) ;",
    "friend o & operator <<< T > ( o & , T ) ;",
    "x = a << b < c ;",
    "",
]
GAPS = [" ", " ", "  ", "\n", '\n# 7 "a <<< b.h"\n', "\n#pragma unroll\n"]


def draw_statement(draw):
    """As it is written, and as it should become."""
    name, lead = (
        draw.choice(NAMES),
        draw.choice(["", "return", "if ( x )", "if ( x ) f ( ) ; else"]),
    )
    configuration = " , ".join(draw.choices(VALUES, k=draw.randint(1, 3)))
    arguments = " , ".join(draw.choices(ARGUMENTS, k=draw.randint(0, 3)))
    written = f"{lead} {name} <<< {configuration} > > > ( {arguments} ) ;"
    return written, f"{lead} (::hostcann::Launch({configuration}).begin(), {name} ({arguments}));"


def lay_out(text, draw):
    return "".join(token + draw.choice(GAPS) for token in text.split(" ") if token)


def squeeze(text):
    return re.sub(r"^#.*|\s", "", text, flags=re.M)


def directives(text):
    return [(number, line) for number, line in enumerate(text.split("\n")) if line[:1] == "#"]


@pytest.mark.parametrize("seed", range(3))
def test_launches_are_rewritten_and_nothing_else_moves(seed):
    draw = random.Random(seed)
    for _ in range(200):
        parts = [(draw.choice(BYSTANDERS), *draw_statement(draw)) for _ in range(3)]
        text = lay_out(" ".join(f"{other} {written}" for other, written, _ in parts), draw)
        result = rewrite(text).text
        assert squeeze(result) == squeeze(" ".join(other + wanted for other, _, wanted in parts))
        assert directives(result) == directives(text) and result.count("\n") == text.count("\n")


@pytest.mark.parametrize("seed", range(3))
def test_damaged_text_is_rewritten_or_refused_with_a_line(seed):
    draw = random.Random(seed)
    kernel = (
        f"template < class T , int = 1 > {GLOBAL_MARK} void k ( T * a , s < 1 , 2 > b = {{ }} )"
    )
    whole = f"namespace n {{ struct M {{ MatmulImpl m ; }} ; {kernel} {{ M :: f ( ) ; }} }}"
    refused = 0
    for _ in range(1500):
        tokens = f"{whole} {draw_statement(draw)[0]}".split()
        for _ in range(draw.randint(1, 4)):
            at = draw.randrange(len(tokens))
            tokens[at : at + draw.randint(0, 3)] = draw.sample(tokens, draw.randint(0, 2))
        text = '# 1 "k.asc"\n' + "\n".join(tokens)
        try:
            assert rewrite(text, adds_launchers=True).text.count("\n") == text.count("\n")
        except SourceError as problem:
            assert re.match(r"k.asc:\d+: error: ", str(problem))
            refused += 1
    assert 100 < refused < 1400


@pytest.mark.parametrize(
    ("body", "cores"),
    [
        ("Plain p;", "HC_VECTOR_CORES"),
        ("Alias a;", "HC_CUBE_CORES"),
        ("Alias a; Plain p;", "HC_MIXED_1_2"),
        ("Asker<int> a;", "HC_MIXED_1_2"),
        ("hostcann_task_type(TYPE); Alias a;", "(TYPE)"),
    ],
)
def test_a_kernel_gets_the_cores_that_it_uses(body, cores):
    text = f"""namespace n {{
        struct Plain {{ TQue<VECIN> q; }};
        template <class T> struct Cube {{ MatmulImpl<T> m; }};
        template <class T> struct Asker {{ void f(); }};
        template <class T> void Asker<T>::f() {{ hostcann_serves_vectors(); }}
        using Alias = Cube<int>; }}
        extern "C" {{ {GLOBAL_MARK} void k() {{ {body} }} }}"""
    assert f'submit("k", {cores},' in rewrite(text).text
