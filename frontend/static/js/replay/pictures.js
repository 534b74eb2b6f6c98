/**
 * The replay of any task: one or two episodes as their simulators drew them, and their rewards.
 *
 * @import {Measure} from "./strips.js"
 * @typedef {{simulator: string, frames: {step: number, image: string}[], rewards: number[],
 *   scores: Record<string, number | null> | null}} Recording
 */
import { all, one } from "../dom.js";
import { figure } from "./flight.js";
import { startPlayer } from "./player.js";
import { drawStrips } from "./strips.js";

const sides = all(".scope", HTMLElement);

/** @type {Pick<Measure<Recording>, "range" | "level" | "decimals">} */
const AROUND_ZERO = {
  range(values) {
    const known = values.filter((value) => !isNaN(value));
    const [low, high] = [Math.floor(Math.min(0, ...known)), Math.ceil(Math.max(0, ...known))];
    return [low, high > low ? high : 1];
  },
  level: () => 0,
  decimals: 2,
};

/** @type {Record<string, Measure<Recording>>} */
const MEASURES = {
  total: {
    ...AROUND_ZERO,
    values({ rewards }) {
      let total = 0;
      return [0, ...rewards].map((reward) => (total += reward));
    },
  },
  step: { ...AROUND_ZERO, values: ({ rewards }) => [NaN, ...rewards] },
};

/** @param {Recording} recording */
function totals({ simulator, rewards, scores }) {
  const steps = `${rewards.length.toLocaleString("en")} step${rewards.length === 1 ? "" : "s"}`;
  if (!scores) return `${simulator} · the first ${steps} of a longer episode`;
  return `${simulator} · reward ${figure(scores.reward ?? NaN, 2)} in ${steps}`;
}

startPlayer((/** @type {Recording[]} */ recordings, labels) => {
  sides.forEach((side, i) => {
    side.hidden = i >= recordings.length;
    if (side.hidden) return;
    one("strong", HTMLElement, side).textContent = labels[i];
    one(".help", HTMLElement, side).textContent = totals(recordings[i]);
    const isDrawn = recordings[i].frames.length > 0;
    one("img", HTMLElement, side).hidden = !isDrawn;
    one(".undrawn", HTMLElement, side).hidden = isDrawn;
  });
  const steps = Math.max(...recordings.map(({ rewards }) => rewards.length));
  const moveStrips = drawStrips(recordings, MEASURES, [], steps);
  return {
    steps,
    draw(time) {
      recordings.forEach(({ frames }, side) => {
        const picture = one("img", HTMLImageElement, sides[side]);
        const frame = frames.findLast(({ step }) => step <= time);
        if (frame && picture.src !== frame.image) picture.src = frame.image;
      });
      moveStrips(time);
    },
  };
});
