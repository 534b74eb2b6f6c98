/**
 * Draws the figures that the server builds. Those in view follow every change, though heatmaps and
 * other figures of results let new episodes pass. All catch up now and then, and as they scroll in.
 *
 * @import {PlotlyHTMLElement, PlotMouseEvent, PlotRelayoutEvent} from "plotly.js"
 * @import {FigureJson} from "./plotly.js"
 */
import { RequestError, getText } from "./api.js";
import { all, inTurn, one, reason, remember, say } from "./dom.js";
import { loadPlotly } from "./plotly.js";
import { save } from "./saving.js";
import { dragged, moved } from "./zoom.js";

const WIDTH_STEP_PX = 50;
const CATCH_UP_MS = 5000;
const NO_ZOOM = { x_min: [], x_max: [], zoom: [] };
/** What the reader chooses in a figure itself. It is kept in the page's address, and nowhere else. */
const OWN_KEYS = [...Object.keys(NO_ZOOM), "hide", "panel_page"];
/** A zoom means nothing once one of these has changed. */
const AXIS_KEYS = ["x", "metric", "cost", "relative", "measure", "score", "scale", "sweep"];
const dark = matchMedia("(prefers-color-scheme: dark)");

class Figure {
  /** @param {HTMLElement} root */
  constructor(root) {
    this.root = root;
    this.plot = /** @type {PlotlyHTMLElement} */ (one(".plot", HTMLElement, root));
    this.resetButton = one(".reset", HTMLButtonElement, root);
    const { options, detail } = root.dataset;
    /** Of its keys in the address. The curves that a page's controls belong to need none. */
    this.prefix = options !== undefined && detail !== undefined ? "" : `${root.id}.`;
    this.pages = one(".pages select", HTMLSelectElement, root);
    this.axes = this.chosenAxes();
    this.fetchedUrl = "";
    this.drawn = "";
    this.widthPx = 0;
    this.update = inTurn(() => this.#update());

    this.pages.onchange = () => {
      const page = this.pages.selectedIndex + 1;
      this.choose({ panel_page: page > 1 ? [String(page)] : [] });
    };
    this.resetButton.onclick = () => this.choose(NO_ZOOM);
    for (const button of all("[data-zoom]", HTMLElement, root)) {
      button.onclick = () => this.move(button.dataset.zoom ?? "");
    }
    for (const button of all("[data-format]", HTMLElement, root)) {
      button.onclick = () => this.download(button);
    }
  }

  /** @param {string} key */
  chosen(key) {
    return new URLSearchParams(location.search).getAll(this.prefix + key);
  }

  /** @param {Record<string, string[]>} choices */
  choose(choices) {
    remember(Object.fromEntries(Object.entries(choices).map(([key, value]) => [this.prefix + key, value])));
    // What is drawn has been changed by hand, even if the address has not.
    this.fetchedUrl = "";
    this.drawn &&= "by hand";
    this.update();
  }

  chosenAxes() {
    const { searchParams } = this.url();
    return AXIS_KEYS.map((key) => searchParams.get(key)).join();
  }

  dropOutdatedZoom() {
    if (this.axes === this.chosenAxes()) return;
    this.axes = this.chosenAxes();
    this.choose(NO_ZOOM);
  }

  /**
   * Of the figure as the page's address has it.
   * @param {Record<string, string>} extra
   */
  url(extra = {}) {
    const url = new URL(this.root.dataset.figure ?? "", location.href);
    const address = new URLSearchParams(location.search);
    /** @type {(key: string, values: string[]) => void} */
    const set = (key, values) => {
      if (values.length) url.searchParams.delete(key);
      for (const value of values) url.searchParams.append(key, value);
    };
    set("panel_page", ["1"]);
    for (const key of this.root.dataset.options?.split(" ") ?? []) set(key, address.getAll(key));
    for (const key of OWN_KEYS) set(key, this.chosen(key));
    for (const [key, value] of Object.entries(extra)) set(key, [value]);
    return url;
  }

  /** It also decides how many points a curve is thinned to. */
  get width() {
    return String(Math.max(2, Math.floor(this.plot.clientWidth / WIDTH_STEP_PX)) * WIDTH_STEP_PX);
  }

  get inView() {
    const { top, bottom } = this.plot.getBoundingClientRect();
    return top < innerHeight && bottom > 0;
  }

  async #update() {
    const view = this.url().href;
    this.resetButton.hidden = Object.keys(NO_ZOOM).every((key) => this.chosen(key).length === 0);
    const { revision } = document.body.dataset;
    const url = this.url({ theme: dark.matches ? "dark" : "light", width: this.width });
    if (revision) url.searchParams.set("revision", revision);
    try {
      if (url.href !== this.fetchedUrl) {
        const [json] = await Promise.all([getText(url), loadPlotly()]);
        // This answer would undo what the reader has chosen since.
        if (this.url().href !== view) return void this.update();
        await this.draw(json);
        this.fetchedUrl = url.href;
      }
      if (this.widthPx && this.widthPx !== this.plot.clientWidth) {
        this.widthPx = this.plot.clientWidth;
        await (await loadPlotly()).Plots.resize(this.plot);
      }
    } catch (error) {
      // With the connection lost, the last figure is worth more than an error.
      const passing = error instanceof RequestError && error.passing;
      if (this.drawn && passing) return;
      this.drawn = "";
      this.fetchedUrl = passing ? "" : url.href;
      this.show("failed", `The figure could not be drawn. ${reason(error)}`);
    }
  }

  /** @param {string} json */
  async draw(json) {
    if (json === this.drawn) return;
    this.drawn = json;
    const plotly = await loadPlotly();
    /** @type {FigureJson} */
    const { data, layout } = JSON.parse(json);
    const { title, explanation, note, pages = [] } = Reflect.get(layout, "meta");
    this.offerPages(pages);
    one("h2", HTMLElement, this.root).textContent = title;
    one(".explanation", HTMLElement, this.root).textContent = explanation;
    one(".note", HTMLElement, this.root).textContent = data.length ? note : "";
    if (data.length === 0) {
      plotly.purge(this.plot);
      this.widthPx = 0;
      this.plot.style.height = "";
      this.show("empty", note);
      return;
    }
    // A finger on a figure should scroll the page.
    if (matchMedia("(pointer: coarse)").matches) layout.dragmode = false;
    this.plot.style.height = `${layout.height}px`;
    await plotly.react(this.plot, data, layout, {
      displayModeBar: false,
      doubleClick: "autosize",
      showTips: false,
    });
    if (!this.widthPx) {
      this.plot.on("plotly_relayout", (change) => this.zoomed(change));
      this.plot.on("plotly_restyle", () => this.toggled());
      this.plot.on("plotly_click", (click) => this.openRuns(click));
      // Later drawings keep this width, until the plot is resized.
      this.widthPx = this.plot.clientWidth;
    }
    this.show("drawn", "");
  }

  /** @param {string[]} titles */
  offerPages(titles) {
    one(".pages", HTMLElement, this.root).hidden = titles.length === 0;
    // Replacing them would close a list that the reader has open.
    if (titles.join() !== [...this.pages.options].map((option) => option.value).join()) {
      this.pages.replaceChildren(...titles.map((title) => new Option(title, title)));
    }
    this.pages.selectedIndex = Math.min(Number(this.chosen("panel_page")[0] ?? 1), titles.length) - 1;
  }

  /**
   * @param {"drawn" | "empty" | "failed"} state
   * @param {string} message
   */
  show(state, message) {
    this.root.dataset.state = state;
    say(one(".status", HTMLElement, this.root), message);
  }

  /** @param {PlotRelayoutEvent} change */
  zoomed(change) {
    if (Object.entries(change).some(([key, value]) => key.endsWith(".autorange") && value)) {
      return this.choose(NO_ZOOM);
    }
    const ranges = dragged(change, this.plot.layout);
    if (ranges.size) this.zoomTo(ranges);
  }

  /** @param {Map<string, number[]>} ranges By axis. Others stay as they are. */
  zoomTo(ranges) {
    const x = ranges.get("x")?.map(String);
    const kept = this.chosen("zoom").filter((range) => !ranges.has(range.split(":")[0]));
    const others = [...ranges].filter(([axis]) => axis !== "x").map((range) => range.flat().join(":"));
    this.choose({ ...(x && { x_min: x.slice(0, 1), x_max: x.slice(1) }), zoom: [...kept, ...others] });
  }

  toggled() {
    /** @type {(trace: object) => string} */
    const group = (trace) => Reflect.get(trace, "legendgroup") || Reflect.get(trace, "uid");
    const drawn = this.plot.data.map(group);
    const hidden = this.plot.data.filter((trace) => Reflect.get(trace, "visible") === "legendonly");
    const absent = this.chosen("hide").filter((name) => !drawn.includes(name));
    this.choose({ hide: [...new Set([...absent, ...hidden.map(group)])] });
  }

  /** @param {string} move */
  move(move) {
    const whole = /** @type {number[] | undefined} */ (
      this.plot.layout.xaxis?.autorangeoptions?.include
    );
    if (!whole) return;
    // The axis lags behind when a button is pressed faster than the figure is fetched.
    const ends = ["x_min", "x_max"].map((key, end) => Number(this.chosen(key)[0] ?? whole[end]));
    this.zoomTo(new Map([["x", moved(move, ends, whole) ?? []]]));
  }

  /** @param {PlotMouseEvent} click */
  openRuns({ points }) {
    const cell = /** @type {unknown} */ (points[0]?.customdata);
    if (typeof cell === "string" && /^\/\w/.test(cell)) return location.assign(cell);
    if (!this.root.dataset.runs || !Array.isArray(cell)) return;
    const query = new URLSearchParams({ algorithm: cell[0], lofi_percent: cell[1] });
    if (cell.length > 2) query.set("variant", cell[2]);
    location.assign(`${this.root.dataset.runs}?${query}`);
  }

  /**
   * Files hold what is on screen. The server lays images out for a paper's columns.
   * @param {HTMLElement} button
   */
  download(button) {
    const { format } = button.dataset;
    const columns = one(".columns-choice", HTMLSelectElement, this.root).value;
    const url = this.url(format === "csv" ? { width: this.width } : { columns, part: "all" });
    url.pathname += `.${format}`;
    const name = [document.body.dataset.subject, this.root.id].filter(Boolean).join("-");
    return save(url, `${name}.${format}`, button);
  }
}

/** Resolves when the figures of the first screen are drawn. */
export async function showFigures() {
  const figures = all("[data-figure]", HTMLElement).map((root) => new Figure(root));
  const updateVisible = () => Promise.all(figures.map((figure) => figure.inView && figure.update()));
  addEventListener("chosen", () => figures.forEach((figure) => figure.dropOutdatedZoom()));
  await updateVisible();
  const observer = new IntersectionObserver(updateVisible, { threshold: [0, 0.1] });
  for (const figure of figures) observer.observe(figure.plot);
  for (const type of ["revised", "chosen", "resize"]) addEventListener(type, updateVisible);
  dark.addEventListener("change", updateVisible);
  addEventListener("episodes", () => {
    for (const figure of figures) if (!figure.root.dataset.runs && figure.inView) figure.update();
  });

  async function catchUp() {
    for (const figure of figures) {
      if (!document.hidden && document.body.dataset.connection === "live") await figure.update();
    }
    // By the clock, so that all open pages ask together and share the answers.
    setTimeout(catchUp, CATCH_UP_MS - (Date.now() % CATCH_UP_MS));
  }
  setTimeout(catchUp, CATCH_UP_MS / 5);
}
