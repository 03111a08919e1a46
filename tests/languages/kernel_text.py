"""Compiles and runs short pieces of each language."""

import numpy as np
import pytest

import wave_gpu as wg

# Each gives one 64-bit integer or one double. The inputs are arguments, so that nothing is folded before it runs.
FRAMES = {
    "rust": "fn value(seven: i32, half: f32) -> {kind} {{ {body} }}\n"
    "#[kernel] fn k(out: &mut [{kind}], seven: i32, half: f32) {{ out[0] = value(seven, half); }}",
    "cpp": "__device__ {kind} value(int seven, float point5) {{ {body} }}\n"
    "__global__ void k({kind}* out, int seven, float point5) {{ out[0] = value(seven, point5); }}",
    "typescript": "function value(seven: i32, half: f32): {kind} {{ {body} }}\n"
    "/** @kernel */ function k(out: {kind}[], seven: i32, half: f32) {{ out[0] = value(seven, half); }}",
}


def evaluate(lang, body, like, prelude=""):
    """Runs the body of a function whose result is of the same kind as `like`."""
    is_float = isinstance(like, float)
    kind = [["i64", "f64"], ["int64_t", "double"]][lang == "cpp"][is_float]
    out = np.zeros(1, np.float64 if is_float else np.int64)
    wg.compile(prelude + FRAMES[lang].format(kind=kind, body=body), lang)["k"](out, 7, 0.5, size=1)
    return out[0].item()


def refusal(lang, marked):
    """The message for source that is refused at the text which is marked «thus»."""
    before, _, rest = marked.partition("«")
    fault, _, after = rest.partition("»")
    with pytest.raises(wg.CompileError) as caught:
        wg.compile(before + fault + after, lang, filename="kernel")
    line, column = before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1
    message = str(caught.value)
    assert message.startswith(f"kernel:{line}:{column}: "), message
    assert message.splitlines()[3].strip(" |") == "^" * max(len(fault), 1), message
    return message
