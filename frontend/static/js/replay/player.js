/**
 * The replay page: it loads what the address names, and runs one clock for all that is drawn.
 *
 * @typedef {{steps: number, stepSeconds?: number, draw: (time: number) => void}} Scene
 * @typedef {(flights: any[], labels: string[], addresses: string[]) => Scene} Stage
 */
import { all, isTick, keepInAddress, one, reason, remember, say } from "../dom.js";
import { fetchFlight } from "./flight.js";

const LONG_STEP = 10;

const player = one("#player", HTMLElement);
const status = one("#player-status", HTMLElement);
const playButton = one("#play", HTMLButtonElement);
const scrubber = one("#scrub", HTMLInputElement);
const speed = one("#speed", HTMLSelectElement);
const keepSpeed = keepInAddress([speed]);

/** @type {Scene | null} */
let loaded = null;
let wanted = "";
/** The request for the first flight, whose clock any other shares. */
let leading = "";
let loading = new AbortController();
let time = 0;
let animation = 0;

/** @param {number} to in steps */
function show(to) {
  if (!loaded) return;
  const { steps, stepSeconds, draw } = loaded;
  time = Math.min(Math.max(to, 0), steps);
  draw(time);
  const step = Math.floor(time);
  scrubber.value = String(step);
  scrubber.ariaValueText = `Step ${step} of ${steps}${stepSeconds ? ` · ${Math.round(time * stepSeconds)} s` : ""}`;
  one("#clock", HTMLElement).textContent = scrubber.ariaValueText;
}

export function redraw() {
  show(time);
}

function stop() {
  cancelAnimationFrame(animation);
  animation = 0;
  playButton.textContent = "Play";
}

/** @param {number} step */
function pauseAt(step) {
  stop();
  show(Math.floor(step));
}

/** Only once a gesture ends: browsers limit how often the address may change. */
function rememberStep() {
  remember({ step: animation ? "" : String(Number(time.toFixed(3))) });
}

/** @param {number} to in steps, with a fraction for a moment between two of them */
export function jumpTo(to) {
  stop();
  show(to);
  rememberStep();
}

function play() {
  if (!loaded) return;
  const { steps, stepSeconds = 1 } = loaded;
  if (time >= steps) time = 0;
  playButton.textContent = "Pause";
  let before = 0;
  /** @param {number} now */
  const tick = (now) => {
    // A hidden tab gets no frames; it goes on from where it was.
    const seconds = before ? Math.min(now - before, 250) / 1000 : 0;
    before = now;
    show(time + (seconds * Number(speed.value)) / stepSeconds);
    if (time < steps) animation = requestAnimationFrame(tick);
    else stop();
  };
  animation = requestAnimationFrame(tick);
}

function toggle() {
  if (animation) pauseAt(time);
  else play();
}

/**
 * @param {"loading" | "ready" | "failed"} state
 * @param {string} message
 */
function report(state, message) {
  player.dataset.state = state;
  say(status, message);
}

/**
 * Load the flights that the server's rendering of this address names.
 * @param {Stage} stage
 */
async function load(stage) {
  const { flights: choice = "", ...pinned } = one("#wanted", HTMLElement).dataset;
  if (choice === wanted) return;
  /** @type {import("./flight.js").Wanted[]} */
  const choices = JSON.parse(choice);
  const first = JSON.stringify(choices[0].request ?? choices[0].id);
  // Pin the server's defaults, or a better run finishing would replace the one being watched.
  if (!wanted) remember(/** @type {Record<string, string>} */ (pinned));
  else if (first !== leading) remember({ step: "" });
  else if (loaded) rememberStep();
  if (first !== leading) time = 0;
  [wanted, leading] = [choice, first];
  loading.abort();
  const { signal } = (loading = new AbortController());
  stop();
  loaded = null;
  report("loading", "Loading the replay…");
  /** @param {string} message */
  const waiting = (message) => signal.aborted || report("loading", message);
  try {
    const fetched = await Promise.all(
      choices.map((each) => fetchFlight(player.dataset.url ?? "", each, waiting, signal)),
    );
    if (signal.aborted) return;
    const labels = choices.map(({ label }) => label);
    begin(stage(fetched.map(({ flight }) => flight), labels, fetched.map(({ address }) => address)));
  } catch (error) {
    if (signal.aborted) return;
    loading.abort(); // the other side may still be waiting
    report("failed", reason(error));
  }
}

/** @param {Scene} scene */
function begin(scene) {
  scrubber.max = String(scene.steps);
  loaded = scene;
  report("ready", "");
  const step = new URLSearchParams(location.search).get("step");
  show(step === null ? time : Number(step) || 0);
  if (step === null && !matchMedia("(prefers-reduced-motion: reduce)").matches) play();
}

/** @param {number} change */
function shiftSpeed(change) {
  speed.selectedIndex = Math.min(Math.max(speed.selectedIndex + change, 0), speed.length - 1);
  keepSpeed();
}

/** @type {Record<string, (stride: number) => void>} */
const KEYS = {
  " ": toggle,
  ArrowLeft: (stride) => pauseAt(time - stride),
  ArrowRight: (stride) => pauseAt(time + stride),
  Home: () => pauseAt(0),
  End: () => pauseAt(Infinity),
  "+": () => shiftSpeed(1),
  "-": () => shiftSpeed(-1),
};

/** @param {KeyboardEvent} event */
function isOurs({ target, key, altKey, ctrlKey, metaKey }) {
  if (!loaded || !Object.hasOwn(KEYS, key) || altKey || ctrlKey || metaKey) return false;
  if (isTick(target)) return key !== " ";
  const takers = key === " " ? "input, select, button, summary" : "input, select";
  return target === scrubber || !(target instanceof Element && target.matches(takers));
}

addEventListener("keydown", (event) => {
  if (!isOurs(event)) return;
  event.preventDefault();
  KEYS[event.key](event.shiftKey ? LONG_STEP : 1);
});
addEventListener("keyup", (event) => isOurs(event) && rememberStep());
playButton.onclick = () => {
  toggle();
  rememberStep();
};
scrubber.oninput = () => pauseAt(scrubber.valueAsNumber);
scrubber.onchange = rememberStep;
for (const plot of all(".strip svg", SVGElement)) {
  plot.onpointerdown = plot.onpointermove = ({ buttons, clientX }) => {
    const { left, width } = plot.getBoundingClientRect();
    if (buttons === 1 && loaded) pauseAt(((clientX - left) / width) * loaded.steps + 0.5);
  };
  plot.onpointerup = rememberStep;
}
addEventListener("resize", redraw);

/** @param {Stage} stage sets the page up for flights that have loaded */
export function startPlayer(stage) {
  addEventListener("refreshed", () => load(stage));
  load(stage);
}
