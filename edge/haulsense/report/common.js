"use strict";

const COLOURS = {
  normal: "#8fbf9f", symptom: "#f0b429", "minor fault": "#e8701a", "serious fault": "#c0182b", error: "#7b4fa3",
  "not available": "#c9ced4",
  urban: "#e9d3ec", suburban: "#d3ebd0", expressway: "#cfe2f7", mixed: "#f1e7c8",
  city: "#b67cbf", regional: "#6fb368", highway: "#5b9bdc", "low grip": "#27425e",
};
const getElement = (id) => document.getElementById(id);

function appendElement(parent, tag, text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  return element;
}

function renderList(list, pairs) {
  for (const [name, value] of pairs) {
    appendElement(list, "dt", name);
    appendElement(list, "dd", value);
  }
}

// A heading that starts with ">" marks a numeric column.
function renderTable(table, { headings, rows }, emptyCaption) {
  if (!rows.length) {
    appendElement(table, "caption", emptyCaption);
    return [];
  }
  const renderRow = (parent, tag, cells) => {
    const row = appendElement(parent, "tr");
    cells.forEach((cell, index) => appendElement(row, tag, cell).classList.toggle("number", headings[index].startsWith(">")));
    return row;
  };
  renderRow(appendElement(table, "thead"), "th", headings.map((heading) => heading.replace(">", "")));
  const body = appendElement(table, "tbody");
  return rows.map((cells) => renderRow(body, "td", cells));
}

function makeRowSelectable(row, onSelect) {
  row.tabIndex = 0;
  row.onclick = onSelect;
  row.onkeydown = (event) => event.key === "Enter" && row.click();
}

async function decodeContent(base64) {
  const compressed = new Blob([Uint8Array.from(atob(base64), (character) => character.charCodeAt(0))]);
  return new Response(compressed.stream().pipeThrough(new DecompressionStream("gzip"))).json();
}
