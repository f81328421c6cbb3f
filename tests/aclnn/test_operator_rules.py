"""The chips' rules about operators: each refuses what it says, and lets its neighbours pass."""

import pytest

from support.chips import on_chip

PRELUDE = """
        from support.planning import NCHW, OPERATORS, TYPES, opapi, plan, tensor
"""
# Only the arguments that a rule is about are given, so a call that passes it fails for a NULL.
EVERY_RULE = """
        from chip_tables import read_rules

        def trials(rule):
            '''Pairs of a value for the rule's last argument, and whether it is refused.'''
            words = rule.operands
            if rule.condition in ("takes", "lacks"):
                is_taken = lambda t: (t in words) == (rule.condition == "takes")
                return [(tensor(t, 2, 64), not is_taken(t)) for t in TYPES]
            if rule.condition == "same_type":
                others = [(tensor(t, 2, 64), t not in words) for t in ("float32", "bfloat16")]
                return [(tensor("float16", 2, 64), False), *others]
            if rule.condition == "labelled":
                image = lambda **format: tensor("float16", 1, 1, 4, 4, **format)
                return [(image(), True), (image(layout=NCHW), False)]
            if rule.condition == "offered":
                return [(None, True)]

            span, _, step = words[-1].partition("/")
            most = int(step or span.split("-")[-1])
            make = {
                "sizes": lambda n: tensor("float16", 2, n),
                "members": lambda n: [tensor("float16", 2) for _ in range(n)],
                "integers": lambda n: n,
            }[rule.condition]
            return [(make(most), False), (make(most + 1), True)]

        for rule in read_rules():
            if rule.condition in ("", "repeats") or "all" in rule.operators:
                continue
            holds = any(chip.name == acl.get_soc_name() for chip in rule.chips)
            for name in rule.operators:
                kinds = {p["name"]: p["kind"] for p in OPERATORS[name]}
                for value, is_refused in trials(rule):
                    given = {rule.when[0]: int(rule.when[1])} if rule.when else {}
                    if rule.condition == "same_type":
                        given[rule.arguments[0]] = tensor("float16", 2, 64)
                    for last in rule.arguments[-1:]:
                        given[last] = [value] if kinds[last] == "ints" else value

                    code, message = plan(name, **given)
                    said = f"off:{rule.name} " in message
                    is_another_rule = "the chip" in message and not said
                    assert said == (holds and is_refused) or is_another_rule, (rule.name, message)
                    assert not said or code == rule.code
                    if said:
                        print(rule.name)
            if holds:
                print("expected", rule.name)
"""


@pytest.mark.parametrize("chip", ["Ascend910B3", "Ascend310P3", "Ascend310B4"])
def test_every_rule_in_the_table_holds_on_its_chips_alone(chip):
    lines = set(on_chip(PRELUDE + EVERY_RULE, chip).splitlines())
    expected = {line.split()[1] for line in lines if line.startswith("expected")}
    assert expected and expected <= lines


def test_the_reported_calls_fail_as_reported():
    script = """
        def adds(t):
            return plan("Adds", self=tensor(t, 4), other=1, alpha=1, out=tensor(t, 4))
        codes = [adds(t)[0] for t in ("uint8", "int64", "uint16", "uint32")]
        assert codes == [0, 0, 161002, 161002]
        assert "an Ascend910B3, refuses" in adds("uint16")[1]

        def expm1(t):
            return plan("Expm1", self=tensor(t, 4), out=tensor(t, 4))[0]
        assert [expm1("float32"), expm1("float64")] == [0, 161002]

        def deconvolve(k):
            shapes = dict(self=(1, 2, 3), weight=(2, 1, k), out=(1, 1, k + 2))
            tensors = {name: tensor("float32", *dims) for name, dims in shapes.items()}
            window = dict(stride=[1], padding=[0], dilation=[1], outputPadding=[0], groups=1)
            return plan("Convolution", transposed=True, **tensors, **window)
        assert deconvolve(256)[0] == 0 and "is over 255: that is 256" in deconvolve(257)[1]

        def repeat(name, **given):
            executor = C.c_void_p()
            assert plan(name, executor, **given)[0] == 0
            return opapi.aclSetAclOpExecutorRepeatable(executor)
        x, y = tensor("float32", 4), tensor("float32", 4)
        source = OPERATORS["InplaceCopy"][1]["name"]
        assert repeat("Abs", self=x, out=y) == 0 and repeat("InplaceCopy", self=x, **{source: y})

        def attend(*mask, features=8):
            heads = {n: tensor("float16", 2, 3, 4, features) for n in ("query", "key", "value")}
            outs = {f"softmax{n}Out": tensor("float32", 2, 3, 4, 8) for n in ("Max", "Sum")}
            return plan("FlashAttentionScore", **heads, **outs, attenMask=tensor("bool", *mask),
                        attentionOut=heads["query"], keepProb=1, headNum=3, inputLayout="BNSD")[0]
        for mask in (4, 4), (1, 1, 4, 4), (2, 1, 4, 4), (2, 3, 4, 4):
            assert attend(*mask) == 0, acl.get_recent_err_msg()
        assert {attend(2, 1, 1, 4), attend(1, 3, 4, 4), attend(3, 4, 4)} == {561103}
        assert [attend(4, 4, features=n) for n in (768, 769)] == [0, 561103]

        def infer(features):
            t = lambda: tensor("float16", 4, 2, features)
            return plan("FusedInferAttentionScoreV3", query=t(), key=[t()], value=[t()], out=t(),
                        actualSeqLengths=[4], actualSeqLengthsKv=[4], numHeads=2, inputLayout="TND")
        assert [infer(192), infer(256)[0]] == [(0, ""), 561002]
    """
    on_chip(PRELUDE + script)


@pytest.mark.parametrize(
    ("chip", "code"), [("Ascend310P3", 161002), ("Ascend910A", 161002), ("Ascend910B1", 0)]
)
def test_old_chips_lack_bfloat16(chip, code):
    script = """
        def cast(source, target):
            given = dict(self=tensor(source, 4), dtype=TYPES[target], out=tensor(target, 4))
            return plan("Cast", **given)[0]
        print(cast("float32", "float16"), cast("bfloat16", "float16"), cast("float16", "bfloat16"))
    """
    assert on_chip(PRELUDE + script, chip).split() == ["0", str(code), str(code)]
