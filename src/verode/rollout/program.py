"""Compile trees to a register program: data for the one interpreter, so a candidate needs no compiler."""

from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from verode.arrays import Floats, Ints
from verode.equations import System
from verode.equations.tree import Node

_MAX_UNROLLED_POWER = 64


class Operation(IntEnum):
    """Named as the nodes of a tree are."""

    mul_add, mul, copy, add, sub, div, pow, neg, sin, cos, tan, tanh, exp, log, sqrt, abs = range(16)


_OPCODES = {operation.name: operation.value for operation in Operation}
_MUL_ADD, _MUL, _ADD, _SUB = (_OPCODES[name] for name in ("mul_add", "mul", "add", "sub"))


class Program(NamedTuple):
    """Registers hold the variables, then the free constants, then fixed numbers and results.

    Attributes:
        code: (instructions, 5), each an operation, a target register and three operand registers.
        outputs: (equations,), the register of each result.
        initial_registers: (registers,), with the fixed numbers filled in.
    """

    code: Ints
    outputs: Ints
    initial_registers: Floats


def compile_system(system: System) -> Program:
    """The program of the right-hand sides, which systems that differ only in their constants share."""
    return compile_trees(system.rhs, len(system.symbols.variables), len(system.constants))


@lru_cache(maxsize=4096)
def compile_trees(trees: tuple[Node, ...], variable_count: int, constant_count: int) -> Program:
    assembler = _Assembler(variable_count, constant_count)
    outputs = np.array([assembler.emit_output(tree) for tree in trees], dtype=np.int64)
    return Program(
        np.array(assembler.code, dtype=np.int64).reshape(-1, 5),
        outputs,
        np.array(assembler.initial_registers),
    )


class _Assembler:
    """Each method returns the register of its result. Common subexpressions are emitted once."""

    def __init__(self, variable_count: int, constant_count: int) -> None:
        self.code: list[int] = []
        self.initial_registers = [0.0] * (variable_count + constant_count)
        self._variable_count = variable_count
        self._register_by_instruction: dict[tuple[int, int, int, int], int] = {}

    def emit_output(self, tree: Node) -> int:
        """Never a variable's register, which the integrator overwrites while it reads the outputs."""
        result = self.emit_node(tree)
        return self._emit_instruction(_OPCODES["copy"], result) if result < self._variable_count else result

    def emit_node(self, node: Node) -> int:
        op = node.op
        if op == "variable":
            return node.slot
        if op == "constant":
            return self._variable_count + node.slot
        if op == "number":
            self.initial_registers.append(node.value)
            return len(self.initial_registers) - 1
        args = node.args
        if op == "add":
            return self._emit_sum(args)
        if op == "mul":
            return self._emit_product(args)
        if len(args) == 1:
            return self._emit_instruction(_OPCODES[op], self.emit_node(args[0]))
        if op == "pow" and args[1].value.is_integer() and 1 <= args[1].value <= _MAX_UNROLLED_POWER:
            return self._emit_integer_power(self.emit_node(args[0]), int(args[1].value))
        return self._emit_instruction(_OPCODES[op], self.emit_node(args[0]), self.emit_node(args[1]))

    def _emit_instruction(self, operation: int, a: int, b: int = 0, c: int = 0) -> int:
        new_register = len(self.initial_registers)
        target = self._register_by_instruction.setdefault((operation, a, b, c), new_register)
        if target == new_register:
            self.initial_registers.append(0.0)
            self.code += operation, target, a, b, c
        return target

    def _emit_sum(self, terms: Sequence[Node]) -> int:
        total = self.emit_node(terms[0])
        for term in terms[1:]:
            if term.op == "mul":
                total = self._emit_instruction(
                    _MUL_ADD, self.emit_node(term.args[0]), self._emit_product(term.args[1:]), total
                )
            elif term.op == "neg":
                total = self._emit_instruction(_SUB, total, self.emit_node(term.args[0]))
            else:
                total = self._emit_instruction(_ADD, total, self.emit_node(term))
        return total

    def _emit_product(self, factors: Sequence[Node]) -> int:
        """From the right, so that terms which differ only in their coefficient share the rest."""
        product = self.emit_node(factors[-1])
        for factor in factors[-2::-1]:
            product = self._emit_instruction(_MUL, self.emit_node(factor), product)
        return product

    def _emit_integer_power(self, base: int, exponent: int) -> int:
        if exponent == 1:
            return base
        half = self._emit_integer_power(base, exponent // 2)
        square = self._emit_instruction(_MUL, half, half)
        return self._emit_instruction(_MUL, square, base) if exponent % 2 else square
