"""Writes an attention layer in the vitattn dialect."""

from collections.abc import Sequence

from bench.attention_layer import AttentionLayer

Shape = Sequence[int | str]


class _Function:
    """Collects a function's lines, and remembers the type of each value."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.shapes: dict[str, Shape] = {}
        self.elements: dict[str, str] = {}

    def declare(self, name: str, shape: Shape, element: str = "f32") -> None:
        self.shapes[name], self.elements[name] = shape, element

    def get_types(self, *names: str) -> str:
        return ", ".join(
            f"tensor<{'x'.join(map(str, [*self.shapes[name], self.elements[name]]))}>"
            for name in names
        )

    def add(
        self,
        results: str,
        shape: Shape,
        text: str,
        attributes: str = "",
        element: str = "f32",
    ) -> None:
        """Adds the op `text`, which is its kind and then its operands."""
        kind, *operands = text.split()
        names = results.split()
        for name in names:
            self.declare(name, shape, element)
        self.lines.append(
            f"%{', %'.join(names)} = vitattn.{kind} %{', %'.join(operands)} "
            f"{{{attributes}}} : "
            f"({self.get_types(*operands)}) -> ({self.get_types(*names)})"
        )

    def map(self, result: str, operands: str, body: str, element: str = "f32") -> str:
        """Adds an elementwise op, whose `body` makes %r from %a0, %a1 and so on."""
        names = operands.split()
        self.add(result, self.shapes[names[0]], f"elementwise {operands}", "", element)
        arguments = [f"%a{i}: {self.elements[name]}" for i, name in enumerate(names)]
        self.lines.append(
            f"{{ ^bb0({', '.join(arguments)}): {body} vitattn.yield %r : {element} }}"
        )
        return result

    def convert(self, name: str, element: str) -> str:
        source = self.elements[name]
        if source == element:
            return name
        kind = "extf" if element == "f32" else "truncf"
        body = f"%r = arith.{kind} %a0 : {source} to {element}"
        return self.map(f"{name}_{element}", name, body, element)

    def finish(self, inputs: Sequence[str], outputs: Sequence[str]) -> str:
        arguments = ", ".join(f"%{name}: {self.get_types(name)}" for name in inputs)
        types = self.get_types(*outputs)
        header = f"func.func @layer({arguments}) -> ({types}) {{"
        footer = f"return %{', %'.join(outputs)} : {types}\n}}"
        return "\n".join([header, *self.lines, footer])


def to_mlir(
    layer: AttentionLayer, element: str = "f32", run_time_sizes: bool = False
) -> str:
    """The graph is in f32; only its input and outputs hold `element`."""
    b, n = ("?", "?") if run_time_sizes else (layer.batch, layer.tokens)
    h, d = layer.heads, layer.head_size
    f = _Function()
    f.declare("x", (b, n, layer.width), element)
    f.declare("is_key", (b, 1, 1, n), "i1")
    for name, array in layer.constants.items():
        f.declare(name, array.shape)
        value = f'dense<"0x{array.tobytes().hex()}">'
        f.lines.append(f"%{name} = arith.constant {value} : {f.get_types(name)}")

    swap = "perm = array<i64: 0, 2, 1, 3>"
    projection = f"linear {f.convert('x', 'f32')} w_qkv" + " b_qkv" * layer.qkv_bias
    f.add("qkv", (b, n, 3 * h * d), projection)
    f.add("q0 k0 v0", (b, n, h * d), "split qkv", "axis = -1")
    for part in "qkv":
        f.add(f"{part}1", (b, n, h, d), f"reshape {part}0")
        f.add(part, (b, h, n, d), f"transpose {part}1", swap)
    f.add("s", (b, h, n, n), "matmul q k", "transpose_rhs")
    f.add("z", (b, h, n, n), "scale s", f"factor = {layer.scale:.9e} : f32")
    scores = "z"
    if layer.score_bias:
        scores = f.map("biased", f"{scores} b_scores", "%r = arith.addf %a0, %a1 : f32")
    if layer.masked:
        minus_infinity = "%never = arith.constant 0xFF800000 : f32"
        body = f"{minus_infinity} %r = arith.select %a1, %a0, %never : f32"
        scores = f.map("masked", f"{scores} is_key", body)
    f.add("p", (b, h, n, n), f"softmax {scores}", "axis = -1")
    f.add("o", (b, h, n, d), "matmul p v")
    f.add("o1", (b, n, h, d), "transpose o", swap)
    f.add("o2", (b, n, h * d), "reshape o1")
    f.add("y", (b, n, layer.width), "linear o2 w_out b_out")
    outputs = [f.convert(name, element) for name in ["y", "p"][: 1 + layer.weights]]
    return f.finish(["x", "is_key"][: 1 + layer.masked], outputs)
