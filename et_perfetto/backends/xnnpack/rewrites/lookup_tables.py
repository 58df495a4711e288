"""Replaces elementwise chains from 8 bits to 8 bits with a table of their 256 results."""

from ..graph import BINARY, Constant, Datatype, Node, Operator, Value
from .editor import Editor

_LONGEST_CHAIN = 10
_ENTRIES = 256


def make_lookup_tables(editor: Editor) -> None:
    """Turns the last node of each such chain into the lookup, and removes the others."""
    for node in editor.nodes():
        source = _only_variable(node)
        if source is None or source.dtype.bits != 8:
            continue
        chain = _chain_from(editor, node)
        while chain and chain[-1].outputs[0].dtype.bits != 8:
            chain.pop()
        if len(chain) < 2:
            continue
        *earlier, last = chain
        table = Value(Datatype.QUINT8, (_ENTRIES,), Constant(_ENTRIES))
        editor.graph.values.append(table)
        for each in earlier:
            editor.remove(each, into=last)
        last.operator = Operator.LOOKUP_TABLE
        editor.set_inputs(last, [source, table])


def _only_variable(node: Node) -> Value | None:
    """The input of a unary node, or of a binary node whose other input is one constant number."""
    if node.is_unary and node.operator is not Operator.LOOKUP_TABLE:
        return node.inputs[0]
    if node.operator in BINARY:
        for number, other in (node.inputs, reversed(node.inputs)):
            if number.is_constant_number and not other.constant:
                return other
    return None


def _chain_from(editor: Editor, first: Node) -> list[Node]:
    chain = [first]
    seen = {*first.inputs, *first.outputs}
    while len(chain) < _LONGEST_CHAIN and (node := editor.sole_consumer(chain[-1].outputs[0])):
        # As in x * sigmoid(x), both inputs may come from the chain.
        if not (_only_variable(node) or (node.operator in BINARY and seen.issuperset(node.inputs))):
            break
        chain.append(node)
        seen.update(node.inputs, node.outputs)
    return chain
