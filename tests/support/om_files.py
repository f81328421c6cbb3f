"""Reading which operators and attributes an .om file names, with none of the product's code."""

HEADER_SIZE = 64
MODELS, NODES = 1, 6
OP, ATTRIBUTES, COMPOSITE, BODIES, NAME = 1, 5, 6, 7, 1


def varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def field(message, number):
    """Every value of one field. Our schema has only varints and delimited fields."""
    at, values = 0, []
    while at < len(message):
        key, at = varint(message, at)
        value, at = varint(message, at)
        if key & 7 == 2:
            value, at = message[at : at + value], at + value
        if key >> 3 == number:
            values.append(value)
    return values


def uses_in_model(model):
    for node in field(model, NODES):
        op = "composite" if any(field(node, COMPOSITE)) else "kernel", field(node, OP)[0].decode()
        yield op
        yield from ((*op, field(a, NAME)[0].decode()) for a in field(node, ATTRIBUTES))
        for body in field(node, BODIES):
            yield from uses_in_model(body)


def uses_in(om):
    """A set of (kind, operator) and (kind, operator, attribute)."""
    index = om[HEADER_SIZE : HEADER_SIZE + int.from_bytes(om[24:32], "little")]
    return {use for model in field(index, MODELS) for use in uses_in_model(model)}


def uses_listed(text):
    """The same, from lines of a kind, an operator and its attributes."""
    rows = [line.split() for line in text.splitlines()]
    return {(*row[:2], *more) for row in rows for more in [(), *([name] for name in row[2:])]}
