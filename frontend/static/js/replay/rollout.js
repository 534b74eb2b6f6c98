/**
 * Draws one moment of an arrival rollout, from above or at an angle. x is east, y north, z up.
 *
 * @typedef {{positions: number[][], groups: number[], violations: [number, number][]}} Frame
 * @typedef {{control: string, airports: number[][], separation: number, handover_range: number,
 *   score: Record<string, number>, frames: Frame[]}} Rollout
 * @typedef {{azimuth_rad: number, elevation_rad: number, zoom: number}} Camera
 * @typedef {[number, number]} Point
 */
import { INK, preparePen, stroke } from "./scope.js";

export const IN_LOFI = -1;
/** @type {Camera} */
export const FROM_ABOVE = { azimuth_rad: 0, elevation_rad: Math.PI / 2, zoom: 1 };
const HIFI_INK = "#ffb14e";
const GRID_UNITS = 50;
const TRAIL_STEPS = 14;
const MARGIN_PX = 26;

/**
 * The corners of the ground that the starts and airports span, on whole grid lines.
 * @param {Rollout} rollout
 */
function ground({ airports, frames }) {
  const values = [...airports, ...frames[0].positions].flatMap(([x, y]) => [x / GRID_UNITS, y / GRID_UNITS]);
  return [Math.floor(Math.min(...values)), Math.ceil(Math.max(...values))].map((v) => v * GRID_UNITS);
}

/**
 * A parallel projection that fits the starts and airports, and zooms in on the crossings.
 * @param {Rollout} rollout
 * @param {Camera} camera
 * @param {number} size of the canvas
 */
function projection({ airports, frames }, { azimuth_rad, elevation_rad, zoom }, size) {
  const [sin, cos] = [Math.sin(azimuth_rad), Math.cos(azimuth_rad)];
  /** @type {(point: number[]) => Point} */
  const turn = ([x, y, z]) => [
    x * cos + y * sin,
    (y * cos - x * sin) * Math.sin(elevation_rad) + z * Math.cos(elevation_rad),
  ];
  const starts = frames[0].positions;
  const corners = [...airports, ...starts, ...starts.map(([x, y]) => [x, y, 0])].map(turn);
  const ranges = [0, 1].map((axis) => corners.map((corner) => corner[axis]));
  const span = Math.max(...ranges.map((range) => Math.max(...range) - Math.min(...range)));
  const crossings = turn([10, 10, 25]);
  const [right, up] = ranges.map((range, axis) => {
    const middle = (Math.max(...range) + Math.min(...range)) / 2;
    return crossings[axis] + (middle - crossings[axis]) / zoom ** 2;
  });
  const scale = (zoom * (size - 2 * MARGIN_PX)) / span;
  /** @type {(point: number[]) => Point} */
  const place = (point) => {
    const [x, y] = turn(point);
    return [size / 2 + (x - right) * scale, size / 2 - (y - up) * scale];
  };
  return { place, scale };
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Rollout} rollout
 * @param {(point: number[]) => Point} place
 */
function drawGround(pen, rollout, place) {
  const [low, high] = ground(rollout);
  for (let at = low; at <= high; at += GRID_UNITS) {
    stroke(pen, [place([at, low, 0]), place([at, high, 0])], INK.grid);
    stroke(pen, [place([low, at, 0]), place([high, at, 0])], INK.grid);
  }
  pen.fillStyle = INK.observed;
  for (const [x, y] of rollout.airports.map(place)) pen.fillRect(x - 3.5, y - 3.5, 7, 7);
}

/**
 * The aircraft in HiFi, by group.
 * @param {Frame} frame
 */
export function groupsOf({ groups }) {
  const labels = [...new Set(groups)].filter((label) => label > IN_LOFI);
  return labels.map((label) => groups.flatMap((own, aircraft) => (own === label ? aircraft : [])));
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Rollout} rollout
 * @param {number} time in steps, with a fraction between two of them
 * @param {Camera} camera
 */
export function drawRollout(canvas, rollout, time, camera) {
  const { pen, size } = preparePen(canvas);
  const { place, scale } = projection(rollout, camera, size);
  const fromAbove = camera.elevation_rad === FROM_ABOVE.elevation_rad;
  const step = Math.floor(time);
  const frame = rollout.frames[step];
  const next = rollout.frames[step + 1] ?? frame;
  const positions = frame.positions.map((position, i) =>
    position.map((value, axis) => value + (next.positions[i][axis] - value) * (time - step)),
  );
  const spots = positions.map(place);
  pen.fillStyle = INK.screen;
  pen.fillRect(0, 0, size, size);
  drawGround(pen, rollout, place);

  // With HiFi agents alone, the one group is the whole sky.
  for (const members of rollout.control === "hierarchy" ? groupsOf(frame) : []) {
    const pad = Math.max((rollout.separation * scale) / 2, 6);
    const [xs, ys] = [0, 1].map((axis) => members.map((aircraft) => spots[aircraft][axis]));
    const [left, top] = [Math.min(...xs) - pad, Math.min(...ys) - pad];
    Object.assign(pen, { strokeStyle: HIFI_INK, lineWidth: 1 });
    pen.strokeRect(left, top, Math.max(...xs) + pad - left, Math.max(...ys) + pad - top);
  }

  const violating = new Set(frame.violations.flat());
  const past = rollout.frames.slice(Math.max(step - TRAIL_STEPS, 0), step + 1);
  positions.forEach(([x, y, z], i) => {
    if (frame.groups[i] < IN_LOFI) return;
    const colour = violating.has(i) ? INK.alarm : frame.groups[i] > IN_LOFI ? HIFI_INK : INK.traffic;
    if (!fromAbove) stroke(pen, [spots[i], place([x, y, 0])], `${colour}40`);
    stroke(pen, [...past.map((then) => place(then.positions[i])), spots[i]], `${colour}99`, 1.2);
    pen.fillStyle = colour;
    pen.beginPath();
    pen.arc(...spots[i], 2.8, 0, 2 * Math.PI);
    pen.fill();
    if (violating.has(i)) {
      pen.beginPath();
      pen.arc(...spots[i], Math.max(rollout.separation * scale, 8), 0, 2 * Math.PI);
      Object.assign(pen, { strokeStyle: INK.alarm, lineWidth: 1.5 }).stroke();
    }
    // Below this scale the labels of neighbours in trail would run together.
    if (fromAbove && scale > 1.2) pen.fillText(z.toFixed(0), spots[i][0] + 5, spots[i][1] - 5);
  });
  pen.fillStyle = INK.text;
  pen.fillText(`Grid: ${GRID_UNITS} units`, 8, size - 8);
}
