# RUN: %python-test
"""Models at and past the limits, with 8 GB of address space and 8 MB of stack."""

import os
import resource
import subprocess
from pathlib import Path

T = "tensor<4x4xf32>"


def set_limits():
    # AddressSanitizer reserves terabytes.
    if "ASAN_OPTIONS" not in os.environ:
        resource.setrlimit(resource.RLIMIT_AS, (8 << 30, 8 << 30))
    resource.setrlimit(resource.RLIMIT_STACK, (8 << 20, 8 << 20))


def call(text, tool, *flags):
    Path("m.mlir").write_text(text)
    command = [f"vitattn-{tool}", "m.mlir", *flags]
    return subprocess.run(
        command, capture_output=True, text=True, check=False, preexec_fn=set_limits
    )


def refuse(text, message, passes=()):
    for result in call(text, "compile", "-o", "m.o"), call(text, "opt", *passes):
        assert result.returncode == 1, (result.args, result.stderr[:500])
        assert "error: " in result.stderr, result.stderr[:500]
        assert message in result.stderr, result.stderr[:500]


def accept(text):
    result = call(text, "run", "--check")
    assert result.returncode == 0, result.stderr[:500]


def model(body="", result="%x", attribute="0", type=T):
    return f"""func.func @f(%x: {T}) -> {type} attributes {{a = {attribute}}} {{
        {body}
        return {result} : {type}
    }}"""


def aliases(first, step, count):
    lines = [step.replace("N", str(n + 1)).replace("P", str(n)) for n in range(count)]
    return "\n".join([first, *lines, ""])


# Brackets count, but not those in strings, comments and arrows.
accept(model(attribute="[" * 90 + "]" * 90))
accept(model(attribute='["\\\\", "\\"' + "(" * 200 + '"]', body="// " + "{" * 200))
for opening, closing in ["[]", ("tuple<", ">"), ("{a = ", "}"), ("(() -> (), ", ")")]:
    deep = opening * 50000 + "i1" + closing * 50000
    refuse(model(attribute=deep), "brackets at most 100 deep")
refuse("module {" * 50000 + "}" * 50000, "m.mlir:1:808: error: expected brackets")

# Aliases nest without brackets.
for first, step, use in [
    ("#a0 = 0", "#aN = [#aP]", "#a50000"),
    ("!t0 = i1", "!tN = tuple<!tP>", "!t50000"),
    ("#l0 = loc(unknown)", '#lN = loc("n"(#lP))', "#l50000"),
]:
    refuse(aliases(first, step, 50000) + model(attribute=use), "at most 100 deep")
doubling = aliases("#a0 = 0", "#aN = [#aP, #aP]", 60)
refuse(doubling + model(attribute="#a60"), "1000000 parts")
negated = f"affine_map<(d) -> ({'- ' * 1000000}d)>"
refuse(model(attribute=negated), "nests too deeply")

passes = ["--vitattn-optimize"]
scalars = "".join(f"%{n} = arith.negf %e : f32\n" for n in range(200000))
many = f"""%y = vitattn.elementwise %x : ({T}) -> {T} {{ ^b(%e: f32):
    {scalars} vitattn.yield %e : f32 }}"""
refuse(model(many, "%y"), "at most 200000 ops", passes)


def repeat(text, count):
    return ", ".join([text] * count)


def join(name, count):
    types = f"({repeat(T, count)}) -> tensor<{4 * count}x4xf32>"
    return f"%{name} = vitattn.concat {repeat('%x', count)} {{axis = 0}} : {types}\n"


refuse(model(join("y", 10001)), "more than 10000 operands", passes)
refuse(model("".join(join(n, 10000) for n in range(20))), "at most 200000 ops", passes)
values, types = repeat("%x", 10000), repeat(T, 10000)
outputs = f"func.func @f(%x: {T}) -> ({types}) {{ return {values} : {types} }}"
refuse(outputs, "more than 10000 inputs and outputs", passes)

# A few bytes that stand for terabytes of weights.
W, S = "tensor<4x68719476736xf32>", "tensor<4x1xf32>"
linear = f"%y = vitattn.linear %x, %w : ({T}, {W}) -> {W}"
for weight in [
    f"%w = arith.constant dense<1.0> : {W}",
    f"""%s = arith.constant dense<[[1.0], [2.0], [3.0], [4.0]]> : {S}
        %w = vitattn.broadcast %s : ({S}) -> {W}""",
]:
    refuse(model(f"{weight}\n{linear}", "%y", type=W), "past 2^35 elements", passes)

# Sizes that wrap or saturate in 64 bits.
for shape in ["4294967296x4294967296", "1099511627777", "1x" * 12 + "1"]:
    U = f"tensor<{shape}xf32>"
    repeated = f"""%s = arith.constant dense<1.0> : tensor<f32>
        %y = vitattn.broadcast %s : (tensor<f32>) -> {U}"""
    refuse(model(repeated, "%y", type=U), "op expected a ")
for big in [2**61 - 1, 2**61, 2**63 - 1]:
    for op in [
        f"view %x {{layout = #vitattn.layout<[4:{big}, 4:1]>}}",
        f"view %x {{layout = #vitattn.layout<[4:4, 4:1] + {big} + {big}>}}",
        f"slice %x {{axis = 0, start = 0, step = {big}}}",
        f"slice %x {{axis = 0, start = {big}}}",
    ]:
        refuse(model(f"%y = vitattn.{op} : ({T}) -> {T}", "%y"), "to stay ")

power = f"#vitattn.size<{'*'.join('n' * 100000)}>"
refuse(model(attribute=power), "at most 64 run-time sizes")

# A weight with 200^5 paths to its one constant.
J = "tensor<800x4xf32>"
rows = [[r, 1.0, -r, 2.5] for r in (1.0, 2.0, 3.0, 4.0)]
steps = [f"%w0 = arith.constant dense<{rows}> : {T}"]
for n in range(5):
    operands, types = ", ".join([f"%w{n}"] * 200), ", ".join([T] * 200)
    steps.append(f"""%j{n} = vitattn.concat {operands} {{axis = 0}} : ({types}) -> {J}
        %w{n + 1} = vitattn.slice %j{n} {{axis = 0, start = 1, step = 3}}
            : ({J}) -> {T}""")
steps.append(f"%y = vitattn.linear %x, %w5 : ({T}, {T}) -> {T}")
accept(model("\n".join(steps), "%y"))
