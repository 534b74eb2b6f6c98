// Draws the figures stored in a report. It is inlined there, after plotly.js, so it imports nothing.
{
  /** @type {typeof import("plotly.js")} */
  const plotly = Reflect.get(window, "Plotly");
  const figures = JSON.parse(document.getElementById("figures")?.textContent ?? "{}");
  for (const plot of document.querySelectorAll("[data-plot]")) {
    const { data, layout } = figures[plot.getAttribute("data-plot") ?? ""];
    plotly.newPlot(/** @type {HTMLElement} */ (plot), data, layout, { displayModeBar: false });
  }
}
