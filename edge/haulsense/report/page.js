"use strict";

const WARNING_MARGIN_S = 4;

async function renderReport() {
  const content = await decodeContent(getElement("content").textContent);
  const timeline = getElement("timeline");
  for (const id of ["summary", "learned", "health"]) renderList(getElement(id), content[id]);
  renderTable(getElement("signals"), content.signals, "No truck signal was received.");
  if (content.step_s) {
    getElement("downsampling-note").textContent = ` Lines show the most severe sample per ${content.step_s} s at most; the table lists every warning.`;
  }
  renderTable(getElement("warnings"), content.warnings, content.warnings.empty_caption).forEach((row, index) => {
    const [start_s, duration_s, status] = content.warnings.rows[index];
    row.style.setProperty("--status", COLOURS[status]);
    makeRowSelectable(row, () => {
      const range = [Number(start_s) - WARNING_MARGIN_S, Number(start_s) + Number(duration_s) + WARNING_MARGIN_S];
      Plotly.relayout(timeline, { "xaxis.range": range });
      getElement("drive").scrollIntoView({ block: "nearest" });
    });
  });
  const updateZoomedViews = () => Promise.all([
    fitYAxes(timeline, content, timeline.layout.xaxis.range),
    drawFriction(getElement("friction"), content, timeline.layout.xaxis.range),
  ]);
  await drawTimeline(timeline, content);
  await updateZoomedViews();
  timeline.on("plotly_relayout", (change) => Object.keys(change).some((key) => key.startsWith("xaxis")) && updateZoomedViews());
  document.body.dataset.rendered = "yes";
}

renderReport();
