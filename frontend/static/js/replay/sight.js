/**
 * What one aircraft saw as a step began, with its heading up: its wedges, route hint and traffic.
 *
 * @import {Episode} from "./episode.js"
 * @import {Place} from "./chart.js"
 * @import {Point} from "./scope.js"
 */
import { drawGround, ring } from "./chart.js";
import { GOAL_RADIUS_NM, SEPARATION_NM, colourOf, endOf, hasArrived, offsetNm, radians, stateAt } from "./episode.js";
import { figure } from "./flight.js";
import { INK, METRES_PER_NM, VECTOR_SECONDS, drawAircraft, drawScale, preparePen, stroke } from "./scope.js";

const ROUTE_HINT_NM = 20;
const MARGIN_PX = 34;

/**
 * The distance to an edge in each wedge, from left to right.
 * @param {Episode} episode
 * @param {number[]} observation
 */
function wedgesNm({ observation_names, view_nm }, observation) {
  const numbers = observation.filter((_, at) => observation_names[at].startsWith("wedge_"));
  return numbers.map((number) => view_nm * (1 - number / 2) ** 2);
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Episode} episode
 * @param {number} own
 * @param {number} second
 */
export function drawSight(canvas, episode, own, second) {
  const { pen, size } = preparePen(canvas);
  const { moment } = stateAt(episode, own, second);
  const scale = size / (2.8 * Math.max(episode.view_nm, ROUTE_HINT_NM));
  const [sin, cos] = [Math.sin, Math.cos].map((of) => of(radians(moment.heading_deg)));
  /** @type {Place} */
  const place = (position) => {
    const [east, north] = offsetNm(moment.position, position);
    return [size / 2 + (east * cos - north * sin) * scale, size / 2 - (east * sin + north * cos) * scale];
  };
  const [centre, colour] = [place(moment.position), colourOf(own)];
  drawGround(pen, size, episode.scenario, place);

  const sides = episode.wedge_bearings_deg.map((bearing) => radians(bearing - 90));
  wedgesNm(episode, moment.observation).forEach((reach_nm, wedge) => {
    const ink = reach_nm < episode.view_nm ? INK.shield : INK.route;
    pen.beginPath();
    pen.moveTo(...centre);
    pen.arc(...centre, reach_nm * scale, sides[wedge], sides[wedge + 1]);
    pen.closePath();
    Object.assign(pen, { fillStyle: `${ink}26`, strokeStyle: `${ink}70`, lineWidth: 1 });
    pen.fill();
    pen.stroke();
  });
  ring(pen, centre, SEPARATION_NM * scale, colour);
  ring(pen, place(episode.scenario.agents[own].goal), GOAL_RADIUS_NM * scale, colour, `${colour}30`);
  stroke(pen, [centre, ...moment.route.map(place)], colour, 1.5, [5, 4]);
  for (const point of moment.route) ring(pen, place(point), 3.5, colour, colour);

  episode.tracks.forEach((track, other) => {
    if (other !== own && hasArrived(track, moment.second)) return;
    const { position, heading_deg, moment: { speed_mps } } = stateAt(episode, other, moment.second);
    const rank = moment.observed.indexOf(other);
    const [right, down] = place(position).map((value) => value - size / 2);
    // One that it sees from afar is held at the edge, in its true direction.
    const beyond = rank < 0 ? 1 : Math.max(Math.max(Math.abs(right), Math.abs(down)) / (size / 2 - MARGIN_PX), 1);
    /** @type {Point} */
    const [x, y] = [size / 2 + right / beyond, size / 2 + down / beyond];
    const ink = other === own ? colour : rank < 0 ? INK.route : INK.observed;
    pen.fillStyle = ink;
    const reach = beyond > 1 ? 12 : ((speed_mps * VECTOR_SECONDS) / METRES_PER_NM) * scale;
    drawAircraft(pen, [x, y], heading_deg - moment.heading_deg, reach, other === own, ink);
    if (rank < 0) return;
    pen.setLineDash(beyond > 1 ? [2, 2] : []);
    pen.strokeStyle = ink;
    pen.strokeRect(x - 6, y - 6, 12, 12);
    pen.setLineDash([]);
    pen.fillText(String(rank + 1), x + 9, y - 7);
  });
  drawScale(pen, size, scale, `${figure(moment.heading_deg, 0)}° ↑`);
}

/**
 * The same in words, and the numbers that its policy is given.
 * @param {Episode} episode
 * @param {number} own
 * @param {number} second
 */
export function describeSight(episode, own, second) {
  const [track, { moment, step }] = [episode.tracks[own], stateAt(episode, own, second)];
  const numbers = episode.observation_names.map((name, at) => `${figure(moment.observation[at], 3).padStart(6)}  ${name}`);
  const seen = moment.observed.map((other, rank) => {
    const apart = offsetNm(moment.position, stateAt(episode, other, moment.second).position);
    return `${rank + 1}: ${episode.scenario.agents[other].ac_id} at ${figure(Math.hypot(...apart), 1)} NM`;
  });
  const edge_nm = Math.min(...wedgesNm(episode, moment.observation));
  const [turn, change] = track.commands[step]?.order ?? [];
  const sentences = [
    hasArrived(track, second) ? `It arrived at ${endOf(track)} s.` : `It flies at ${figure(moment.speed_mps, 0)} m/s.`,
    turn === undefined ? "" : `Its actions are ${figure(turn, 2)} and ${figure(change ?? 0, 2)}.`,
    edge_nm < episode.view_nm ? `Its wedges show an edge at ${figure(edge_nm, 1)} NM.` : "Its wedges are clear.",
    seen.length > 0 ? `It sees ${seen.join(", ")}.` : "It sees no aircraft.",
  ];
  return { words: sentences.filter(Boolean).join(" "), numbers: numbers.join("\n") };
}
