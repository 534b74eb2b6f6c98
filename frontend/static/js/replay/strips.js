/**
 * The plots under the scopes. They share the scopes' clock.
 *
 * @import {Flight} from "./flight.js"
 * @typedef {{values: (flight: Flight) => number[], range: (all: number[], flight: Flight) => number[],
 *   level: (flight: Flight) => number, decimals: number}} Measure
 */
import { all, one } from "../dom.js";
import { figure } from "./flight.js";

/** @type {(part: 0 | 1) => Measure} */
const action = (part) => ({
  values: (flight) => flight.frames.map((frame) => frame.action?.[part] ?? 0),
  range: () => [-1, 1],
  level: () => 0,
  decimals: 2,
});

/** @type {Record<string, Measure>} */
const MEASURES = {
  separation: {
    values: (flight) => flight.frames.map((frame) => frame.nearest_nm),
    // What happens near the limit matters; a distant neighbour runs off the top.
    range: (_, flight) => [0, 4 * flight.separation_nm],
    level: (flight) => flight.separation_nm,
    decimals: 1,
  },
  heading: action(0),
  speed: action(1),
  reward: {
    values(flight) {
      let total = 0;
      return flight.frames.map((frame) => (total += frame.reward));
    },
    range: (values) => [Math.floor(Math.min(-1, ...values)), 0],
    level: () => 0,
    decimals: 2,
  },
};

/**
 * Plot the flights, and return a function that moves the plots to a moment.
 * @param {Flight[]} flights
 * @returns {(time: number) => void}
 */
export function drawStrips(flights) {
  const steps = flights[0].frames.length - 1;
  const movers = all("[data-measure]", HTMLElement).map((strip) => {
    const measure = MEASURES[strip.dataset.measure ?? ""];
    const series = flights.map(measure.values);
    const [low, high] = measure.range(series.flat(), flights[0]);
    /** @type {(values: number[], dx: number) => string} */
    const points = (values, dx) =>
      values.map((value, i) => `${i * dx},${(high - value) / (high - low)}`).join(" ");

    const level = measure.level(flights[0]);
    one(".level", SVGElement, strip).setAttribute("points", points([level, level], 1));
    one(".high", HTMLElement, strip).textContent = figure(high, 0);
    one(".low", HTMLElement, strip).textContent = figure(low, 0);
    all("polyline.side", SVGElement, strip).forEach((line, side) => {
      line.setAttribute("points", points(series[side] ?? [], 1 / steps));
    });
    const cursor = one(".cursor", SVGElement, strip);
    const readings = all(".reading", HTMLElement, strip);
    return (/** @type {number} */ time) => {
      cursor.setAttribute("transform", `translate(${time / steps} 0)`);
      readings.forEach((reading, side) => {
        const value = series[side]?.[Math.floor(time)];
        reading.textContent = value === undefined ? "" : figure(value, measure.decimals);
      });
    };
  });
  return (time) => movers.forEach((move) => move(time));
}
