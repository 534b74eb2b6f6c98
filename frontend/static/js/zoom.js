/** Zooming and panning by button, for keyboards and touch screens. */

/** Each move's new span and the shift of its middle, in present spans. */
const MOVES = new Map([
  ["in", [0.5, 0]],
  ["out", [2, 0]],
  ["earlier", [1, -0.5]],
  ["later", [1, 0.5]],
]);

/**
 * The range after a move, kept within `whole`; null if it would hold all of that.
 * @param {string} move
 * @param {number[]} range
 * @param {number[]} whole
 */
export function moved(move, [low, high], [first, last]) {
  const [scale, shift] = MOVES.get(move) ?? [1, 0];
  const span = scale * (high - low);
  if (span >= last - first) return null;
  const wanted = (low + high - span) / 2 + shift * span;
  const start = Math.min(Math.max(wanted, first), last - span);
  return [start, start + span];
}
