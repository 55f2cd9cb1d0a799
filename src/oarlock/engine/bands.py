"""Runs a chain depth first: all of its stages on one band of lines, and then on the next.

The images between the stages never exist whole. Each has a *window* in the thread's scratch memory, which holds the
lines that are still needed, and its address is set so that those lines fall there. Kernels notice nothing of this.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from oarlock.engine.workspace import WHOLE, LineSpan, Stage, Workspace, ceil_divide, round_up
from oarlock.jit import Bool, Floats, Int, Variable
from oarlock.program.kernel import Kernel
from oarlock.program.layout import CACHE_LINE_FLOATS, FLOAT_BYTES, RUN_BANDS, WORD_BYTES, WORKSPACE, Read, State, Step

FLOATS_PER_WORD = WORD_BYTES // FLOAT_BYTES


def step_for(w: Workspace, chain: Stage) -> Step:
    """The one launch of `run_bands` that stands for a chain's. Chooses the bands' height, and sizes the windows."""
    code, cache, strips = w.code, w.state.cache_bytes, ceil_divide(chain.height, chain.strip)
    # The chain's operands and results pass through a quarter of the cache.
    room = (cache * 3 // 4 - chain.fixed_bytes).at_least(cache // 4)
    height = (room * strips // chain.image_bytes.at_least(1)).at_least(chain.thinnest_band * strips // WHOLE)
    chain.bands, chain.spare = ceil_divide(strips, chain.parts * height.at_least(1)), 0
    with w.members(chain.first_member) as member:
        chain.spare = chain.spare.at_least(round_up(member.scratch, CACHE_LINE_FLOATS))
        w.stage(member.written).window = 0
    with code.loop(chain.parts * chain.bands) as band:
        _advance(w, chain, w.spans, band, (band % chain.bands).equals(0))
        with _inner_stages(w, chain) as stage:
            span = _span(w.spans, stage)
            stage.window = stage.window.at_least(span.stop - span.top)

    words = w.state.buffer_count + chain.stage_count * LineSpan.WORDS
    scratch = Variable(chain.spare + round_up(words * FLOATS_PER_WORD, CACHE_LINE_FLOATS))
    with _inner_stages(w, chain) as stage:
        floats = round_up(stage.window * _line_bytes(w, stage) // FLOAT_BYTES + 1, CACHE_LINE_FLOATS)
        stage.window, scratch.value = scratch.value, scratch.value + floats
    step = Step.at((chain + Stage.WORDS).address)
    step.kernel, step.tiles, step.scratch = RUN_BANDS, chain.batch * chain.parts, scratch.value
    step.members, step.source, step.arguments[0] = chain.first_member, Step.at(chain.writer).source, chain.address
    return step


def run_bands(k: Kernel, /, address: Int) -> None:
    """A unit is one part of one image. After the kernels' scratch memory come addresses, spans and windows."""
    w, chain = Workspace(k, State.at(k.addresses[WORKSPACE])), Stage.at(address)
    addresses = (k.scratch + chain.spare).as_ints()
    spans = LineSpan.at(k.address(addresses + w.state.buffer_count))
    with k.loop(w.state.buffer_count) as number:
        addresses[number] = k.addresses[number]
    with k.share(chain.batch * chain.parts) as unit, k.loop(chain.bands) as band, k.when(~k.is_stopped()):
        image, part = divmod(unit, chain.parts)
        _advance(w, chain, spans, part * chain.bands + band, band.equals(0))
        with _inner_stages(w, chain) as stage:
            span, window, line = _span(spans, stage), k.scratch + stage.window, _line_bytes(w, stage)
            kept = k.pointer(Floats, k.address(window) + span.dropped * line)
            for position, count in k.vectors(ceil_divide((span.first - span.top) * line, FLOAT_BYTES)):
                window.store(position, kept.load(position, count), count)
            addresses[stage.buffer] = k.address(window) - (image * stage.height + span.top) * line
        with w.members(chain.first_member) as step:
            span = _span(spans, stage := w.stage(step.written))
            first, stop, strips = (ceil_divide(lines, stage.strip) for lines in (span.first, span.stop, stage.height))
            with k.when(first < stop):
                share = image * strips + first, image * strips + stop, chain.batch * strips, k.integer(1)
                k.call(addresses[step.kernel], step.arguments, addresses, *share, k.scratch)


def _span(spans: LineSpan, stage: Stage) -> LineSpan:
    return spans + stage.order * LineSpan.WORDS


def _line_bytes(w: Workspace, stage: Stage) -> Int:
    return w.buffer(stage.buffer).bytes // (stage.batch * stage.height)


@contextmanager
def _inner_stages(w: Workspace, chain: Stage) -> Iterator[Stage]:
    with w.members(chain.first_member) as step:
        stage = w.stage(step.written)
        with w.code.when(step.is_at(stage.writer) & (stage.order > 0)):
            yield stage


def _advance(w: Workspace, chain: Stage, spans: LineSpan, band: Int, starts_part: Bool) -> None:
    """Moves each stage's span on to a band. What a stage must compute follows from what its readers must."""
    code, strips, count = w.code, ceil_divide(chain.height, chain.strip), chain.parts * chain.bands
    with _inner_stages(w, chain) as stage:
        _span(spans, stage).next_top, _span(spans, stage).next_stop = stage.height, 0
    spans.next_top, spans.next_stop = (edge * strips // count * chain.strip for edge in (band, band + 1))
    with w.members(chain.writer, backwards=True) as step:
        span = _span(spans, stage := w.stage(step.written))
        with code.when(step.is_at(stage.writer)):
            stop = round_up(span.next_stop, stage.strip).at_most(stage.height)
            top = (span.next_top // stage.strip * stage.strip).at_most(stop)
            span.dropped, span.first = top - span.top, code.select(starts_part, top, top.at_least(span.stop))
            span.top, span.stop = top, stop
        with code.loop(step.read_count) as index:
            source, read = w.stage(step.buffer(index)), step.read(index)
            with code.when(chain.is_at(source.chain)):
                needed = _span(spans, source)
                needed.next_top = needed.next_top.at_most(_line_read(read, stage, span.first, 0))
                needed.next_stop = needed.next_stop.at_least(_line_read(read, stage, span.stop - 1, read.extent))


def _line_read(read: Read, reader: Stage, line: Int, skipped: Int | int) -> Int:
    """The line that lies so many after the first that one of the reader's reads."""
    own = line.at_least(0).at_most(reader.height - 1)
    return (own // read.repeat * read.stride // read.divisor - read.before + skipped).at_least(0).at_most(read.height)
