/**
 * The plots under the scopes. They share the scopes' clock.
 */
import { all, one } from "../dom.js";
import { figure } from "./flight.js";

/**
 * @template Flight
 * @typedef {{values: (flight: Flight) => number[], range: (all: number[], flight: Flight) => number[],
 *   level: (flight: Flight) => number, decimals: number}} Measure
 */

/**
 * Plot the flights, and return a function that moves the plots to a moment.
 * @template {{frames: unknown[]}} Flight
 * @param {Flight[]} flights
 * @param {Record<string, Measure<Flight>>} measures by the `data-measure` of their plots
 * @param {number[][]} marked for each flight, the steps to shade
 * @param {number} steps of the longest, if there is no frame for each
 * @returns {(time: number) => void}
 */
export function drawStrips(flights, measures, marked = [], steps = flights[0].frames.length - 1) {
  const movers = all("[data-measure]", HTMLElement).map((strip) => {
    const measure = measures[strip.dataset.measure ?? ""];
    const series = flights.map(measure.values);
    const [low, high] = measure.range(series.flat(), flights[0]);
    /** @type {(values: number[], dx: number) => string} */
    const points = (values, dx) =>
      values.flatMap((value, i) => (isNaN(value) ? [] : `${i * dx},${(high - value) / (high - low)}`)).join(" ");

    const level = measure.level(flights[0]);
    one(".level", SVGElement, strip).setAttribute("points", points([level, level], 1));
    one(".high", HTMLElement, strip).textContent = figure(high, 0);
    one(".low", HTMLElement, strip).textContent = figure(low, 0);
    all("polyline.side", SVGElement, strip).forEach((line, side) => {
      line.setAttribute("points", points(series[side] ?? [], 1 / steps));
    });
    shade(one("svg", SVGElement, strip), marked, steps);
    const cursor = one(".cursor", SVGElement, strip);
    const readings = all(".reading", HTMLElement, strip);
    return (/** @type {number} */ time) => {
      cursor.setAttribute("transform", `translate(${time / steps} 0)`);
      readings.forEach((reading, side) => {
        const value = series[side]?.[Math.floor(time)];
        reading.textContent = value === undefined || isNaN(value) ? "" : figure(value, measure.decimals);
      });
    };
  });
  return (time) => movers.forEach((move) => move(time));
}

/**
 * @param {SVGElement} plot
 * @param {number[][]} marked
 * @param {number} steps
 */
function shade(plot, marked, steps) {
  for (const earlier of all(".marks", SVGElement, plot)) earlier.remove();
  marked.forEach((own, side) => {
    if (own.length === 0) return;
    const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
    path.classList.add("marks", side ? "second" : "first");
    path.setAttribute("d", own.map((step) => `M${step / steps},-1h${1 / steps}V2H${step / steps}z`).join(""));
    plot.prepend(path);
  });
}
