"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const tables = [...document.querySelectorAll("table")];

function element(tag, text) {
  const made = document.createElement(tag);
  made.textContent = text;
  return made;
}

function shape(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

function fieldView(view, place) {
  const figure = byId("view").content.firstElementChild.cloneNode(true);
  const svg = figure.querySelector("svg");
  const [width, height] = view.size;
  svg.setAttribute("width", width);
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  const paths = { input: view.input, edge: view.input, grid: view.grid, outline: view.outline };
  for (const [name, path] of Object.entries(paths)) {
    svg.querySelector(`.${name}`).setAttribute("d", path);
  }
  view.products.forEach(([rows, columns], product) => {
    const clip = shape("clipPath", { id: `rows-${place}-${product}` });
    clip.append(shape("path", { d: rows }));
    const read = shape("path", { d: columns, "clip-path": `url(#${clip.id})` });
    svg.querySelector(".read").append(clip, read);
  });
  figure.querySelector("figcaption").textContent = view.title;
  return figure;
}

function memberButton(choice) {
  const button = element("button", data.choices[choice].name);
  button.dataset.choice = choice;
  return button;
}

function choose(choice) {
  const record = data.choices[choice];
  const field = data.fields[record.field];
  const working = data.workings[record.working];
  byId("name").textContent = record.name;
  byId("type").textContent = record.type;
  byId("field-size").textContent = record.size;
  byId("marks").textContent = data.marks[record.size] ?? "";
  byId("views").replaceChildren(...field.views.map(fieldView));
  byId("field").replaceChildren(...field.sentences.map((text) => element("p", text)));
  byId("working").replaceChildren(
    ...working.flatMap(([label, text]) => [element("dt", label), element("dd", text)]),
  );
  byId("inside").hidden = !record.layers;
  byId("members").replaceChildren(...(record.layers ?? []).map(memberButton), record.more ?? "");
  byId("detail").hidden = false;
  byId("detail").scrollTop = 0;
  for (const each of document.querySelectorAll(".chosen")) each.classList.remove("chosen");
  for (const each of document.querySelectorAll(`[data-choice="${choice}"]`)) {
    each.classList.add("chosen");
  }
}

function makeSortable(table, ranksByColumn) {
  const rows = [...table.tBodies[0].rows];
  const headings = [...table.tHead.rows[0].cells];
  const places = [...rows.keys()];
  headings.forEach((heading, column) => {
    heading.addEventListener("click", () => {
      const ranks = column ? ranksByColumn[column - 1] : places;
      const current = heading.getAttribute("aria-sort");
      const startsLow = !column || heading.classList.contains("words");
      const ascends = current ? current === "descending" : startsLow;
      const order = [...places].sort((a, b) => (ascends ? ranks[a] - ranks[b] : ranks[b] - ranks[a]));
      const body = table.tBodies[0];
      body.replaceChildren(); // taking rows out one by one is slow
      for (const place of order) body.append(rows[place]);
      for (const each of headings) each.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", ascends ? "ascending" : "descending");
    });
  });
}

tables.forEach((table, place) => makeSortable(table, data.ranks[place]));
document.addEventListener("click", (event) => {
  const target = event.target.closest("[data-choice]");
  if (target) choose(target.dataset.choice);
});
document.addEventListener("change", (event) => {
  tables.forEach((table, place) => (table.hidden = String(place) !== event.target.value));
});
if (data.choices.length) choose(data.first);
