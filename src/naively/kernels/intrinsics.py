"""Processor instructions that Numba has no spelling for. `instructions` and `text.blocks` say what each does."""

from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from naively.kernels import instructions
from naively.kernels.instructions import EIGHT, LANES, MANY, TWO
from naively.text import blocks
from naively.text.blocks import BLOCK, CAPITALS, PIECE

instruction: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


def _address(context: Any, builder: Any, signature: Any, arguments: Any, place: int = 0) -> Any:
    """The address of an item, from the arguments that are its array and, next, its index."""
    array = context.make_array(signature.args[place])(context, builder, arguments[place])
    return builder.gep(array.data, [arguments[place + 1]])


@instruction
def load_eight(_: Any, data: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return types.uint64(data, types.int64), generate


@instruction
def prefetch(_: Any, array: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, arguments), cgutils.voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        call = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        for_reading, keep_close, as_data = (cgutils.int32_t(flag) for flag in (0, 3, 1))
        builder.call(call, [address, for_reading, keep_close, as_data])

    return types.void(array, types.int64), generate


@instruction
def copy_memory(_: Any, data: Any, at: Any, address: Any, size: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = builder.inttoptr(arguments[2], cgutils.voidptr_t)
        cgutils.raw_memcpy(builder, _address(context, builder, signature, arguments), source, arguments[3], 1)

    return types.void(data, types.int64, types.int64, types.int64), generate


@instruction
def utf8_of(_: Any, objects: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        python = context.get_python_api(builder)
        items = builder.inttoptr(arguments[0], python.pyobj.as_pointer())
        is_string, address, size = python.string_as_string_and_size(builder.load(builder.gep(items, [arguments[1]])))
        with builder.if_then(builder.not_(is_string), likely=False):
            python.err_clear()
        found = builder.ptrtoint(address, size.type), builder.select(is_string, size, size.type(-1))
        return context.make_tuple(builder, signature.return_type, found)

    return types.UniTuple(types.int64, 2)(types.int64, types.int64), generate


@instruction
def folded_product(_: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide, narrow = ir.IntType(128), ir.IntType(64)
        product = builder.mul(*(builder.zext(argument, wide) for argument in arguments))
        return builder.xor(builder.trunc(product, narrow), builder.trunc(builder.lshr(product, wide(64)), narrow))

    return types.uint64(types.uint64, types.uint64), generate


@instruction
def multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fma(*arguments)

    return types.float64(types.float64, types.float64, types.float64), generate


def _spread(builder: Any, vector: Any, value: Any) -> Any:
    first = builder.insert_element(ir.Constant(vector, None), value, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(cgutils.int32_t, vector.count), None))


_BLOCK = ir.VectorType(ir.IntType(8), BLOCK)


def _load_block(builder: Any, address: Any) -> Any:
    return builder.load(builder.bitcast(address, _BLOCK.as_pointer()), align=1)


def _bytes(builder: Any, value: Any) -> Any:
    return _spread(builder, _BLOCK, builder.trunc(value, _BLOCK.element))


def _is_between(builder: Any, block: Any, low: Any, high: Any) -> Any:
    return builder.icmp_unsigned(
        "<=", builder.sub(block, _bytes(builder, low)), _bytes(builder, builder.sub(high, low))
    )


@instruction
def bits_between(_: Any, text: Any, at: Any, low: Any, high: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        block = _load_block(builder, _address(context, builder, signature, arguments))
        return builder.bitcast(_is_between(builder, block, *arguments[2:]), ir.IntType(BLOCK))

    return types.int64(text, types.int64, types.int64, types.int64), generate


@instruction
def lowest_bit(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.int64), generate


@instruction
def count_bits(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), generate


@instruction
def load_seven(_: Any, text: Any, at: Any, most: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide, size = ir.IntType(64), arguments[2]
        eight = builder.load(
            builder.bitcast(_address(context, builder, signature, arguments), wide.as_pointer()), align=1
        )
        bits = builder.mul(builder.select(builder.icmp_signed("<", size, wide(7)), size, wide(7)), wide(8))
        return builder.and_(eight, builder.not_(builder.shl(wide(-1), bits)))

    return types.int64(text, types.int64, types.int64), generate


@instruction
def copy_block(_: Any, source: Any, at: Any, target: Any, to: Any, shift: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        block = _load_block(builder, _address(context, builder, signature, arguments))
        is_capital = _is_between(builder, block, *map(ir.IntType(64), CAPITALS))
        block = builder.select(is_capital, builder.add(block, _bytes(builder, arguments[4])), block)
        address = _address(context, builder, signature, arguments, 2)
        builder.store(block, builder.bitcast(address, _BLOCK.as_pointer()), align=1)

    return types.void(source, types.int64, target, types.int64, types.int64), generate


@instruction
def copy_piece(_: Any, source: Any, at: Any, target: Any, to: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        piece = ir.VectorType(context.get_data_type(source.dtype), PIECE).as_pointer()
        start, end = (builder.bitcast(_address(context, builder, signature, arguments, n), piece) for n in (0, 2))
        builder.store(builder.load(start, align=1), end, align=1)

    return types.void(source, types.int64, target, types.int64), generate


@instruction
def add_four(_: Any, sums: Any, at: Any, values: Any, start: Any, factor: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.FloatType(), 4)
        target, source = (
            builder.bitcast(_address(context, builder, signature, arguments, n), vector.as_pointer()) for n in (0, 2)
        )
        scaled = builder.fmul(builder.load(source, align=4), _spread(builder, vector, arguments[4]))
        builder.store(builder.fadd(builder.load(target, align=4), scaled), target, align=4)

    return types.void(sums, types.int64, values, types.int64, types.float32), generate


@instruction
def add_products(_: Any, sums: Any, at: Any, left: Any, row: Any, right: Any, other_row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def address(place: int) -> Any:
            array = context.make_array(signature.args[place])(context, builder, arguments[place])
            start = builder.gep(array.data, [builder.mul(arguments[place + 1], ir.IntType(64)(LANES))])
            return builder.bitcast(start, ir.VectorType(ir.FloatType(), LANES).as_pointer())

        total, first, second = (builder.load(address(place), align=4) for place in (0, 2, 4))
        builder.store(builder.fadd(total, builder.fmul(first, second)), address(0), align=4)

    return types.void(sums, types.int64, left, types.int64, right, types.int64), generate


def _row_adder(lanes: int) -> Callable[..., Any]:
    @instruction
    def add_rows(_: Any, sums: Any, at: Any, values: Any, offset: Any, starts: Any, factors: Any, count: Any) -> Any:
        """The running sums stay in one vector register, which Numba's own loops do not manage."""

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            vector = ir.VectorType(ir.DoubleType(), lanes)
            target = builder.bitcast(_address(context, builder, signature, arguments), vector.as_pointer())
            source = _address(context, builder, signature, arguments, 2)
            lists = [context.make_array(signature.args[n])(context, builder, arguments[n]).data for n in (4, 5)]
            total = cgutils.alloca_once_value(builder, builder.load(target, align=8))
            with cgutils.for_range(builder, arguments[6]) as loop:
                start, factor = (builder.load(builder.gep(items, [loop.index])) for items in lists)
                row = builder.load(builder.bitcast(builder.gep(source, [start]), vector.as_pointer()), align=8)
                builder.store(
                    builder.fadd(builder.load(total), builder.fmul(row, _spread(builder, vector, factor))), total
                )
            builder.store(builder.load(total), target, align=8)

        return types.void(sums, types.int64, values, types.int64, starts, factors, types.int64), generate

    return add_rows


add_rows_of_two, add_rows_of_eight, add_rows_of_many = map(_row_adder, (TWO, EIGHT, MANY))


def _compile_as(function: Callable[..., Any], replacement: Callable[..., Any]) -> None:
    def stand_in(*arguments: Any) -> Any:
        return replacement(*arguments)

    overload(function, jit_options={"_nrt": False, "forceinline": True}, strict=False)(lambda *arguments: stand_in)


@cache
def register() -> None:
    """Have kernels run each of these wherever they call the plain function of the same name."""
    for name, replacement in globals().items():
        for plain in instructions, blocks:
            if isinstance(replacement, type(prefetch)) and hasattr(plain, name):
                _compile_as(getattr(plain, name), replacement)
