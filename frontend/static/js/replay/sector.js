/**
 * The replay of a curriculum study: one or two scopes, and their plots.
 *
 * @import {Flight} from "./flight.js"
 * @import {Measure} from "./strips.js"
 */
import { all, one } from "../dom.js";
import { figure } from "./flight.js";
import { redraw, startPlayer } from "./player.js";
import { drawScope, overview } from "./scope.js";
import { drawStrips } from "./strips.js";

const OWNSHIP_COLOURS = ["#5cc8ff", "#ffb14e"];

const sides = all(".scope", HTMLElement);
const follow = one("#follow", HTMLInputElement);

/** @type {(part: 0 | 1) => Measure<Flight>} */
const action = (part) => ({
  values: (flight) => flight.frames.map((frame) => frame.action?.[part] ?? 0),
  range: () => [-1, 1],
  level: () => 0,
  decimals: 2,
});

/** @type {Record<string, Measure<Flight>>} */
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

startPlayer((/** @type {Flight[]} */ flights, labels) => {
  sides.forEach((side, i) => {
    side.hidden = i >= flights.length;
    if (side.hidden) return;
    const { reward, intrusion_steps } = flights[i];
    one("strong", HTMLElement, side).textContent = labels[i];
    one(".help", HTMLElement, side).textContent =
      `Reward ${figure(reward, 2)} · intrusion steps ${intrusion_steps}`;
  });
  const view = overview(flights);
  const moveStrips = drawStrips(flights, MEASURES);
  return {
    steps: flights[0].frames.length - 1,
    stepSeconds: flights[0].step_seconds,
    draw(time) {
      flights.forEach((flight, side) => {
        const canvas = one("canvas", HTMLCanvasElement, sides[side]);
        drawScope(canvas, flight, time, follow.checked ? null : view, OWNSHIP_COLOURS[side]);
      });
      moveStrips(time);
    },
  };
});

follow.onchange = redraw;
