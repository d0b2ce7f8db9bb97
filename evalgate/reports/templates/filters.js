// The search box and the menus above a report's cases.

import { el } from "./dom.js";
import { grouped } from "./format.js";
import { spokenText } from "./trials.js";

/** @type {["status" | "metric" | "tag", string, (row: CaseRow) => string[]][]} */
const MENUS = [
  [
    "status",
    "Status",
    (row) => [row.status, ...(row.blocking ? ["blocking"] : []), ...(row.change ? [row.change] : [])],
  ],
  ["metric", "Missed metric", (row) => row.missed_metrics ?? []],
  ["tag", "Tag", (row) => row.tags ?? []],
];

/** Without letter case and accents. @param {string} text */
const folded = (text) =>
  text
    .normalize("NFKD")
    .toUpperCase()
    .replace(/[\u0300-\u036f]/g, "");

/** @param {CaseRow[]} cases @param {string[]} spoken */
function searchIndex(cases, spoken) {
  return new Map(
    cases.map((row, position) => {
      const misses = row.misses?.map((check) => `${check.title} ${check.message ?? ""}`);
      const tags = row.tags?.map((tag) => `#${tag}`);
      return [row, folded([row.name, row.description, row.error, tags, misses, spoken[position]].join(" "))];
    }),
  );
}

/** @param {string} label @param {string[]} values */
function menuOf(label, values) {
  const options = [...Map.groupBy(values, (value) => value)].map(([value, all]) =>
    el("option", { value }, `${value} (${grouped(all.length)})`),
  );
  const menu = el(
    "select",
    { "aria-label": label, autocomplete: "off" },
    new Option(`Any ${label.toLowerCase()}`, ""),
    options,
  );
  menu.hidden = values.length === 0;
  return menu;
}

/** @param {CaseRow[]} cases in the page's order @param {(choice: Partial<View>) => void} choose */
export function createFilters(cases, choose) {
  const search = el("input", {
    type: "search",
    placeholder: "Search cases  ( / )",
    "aria-label": "Search cases",
    autocomplete: "off",
  });
  search.addEventListener("input", () => choose({ search: search.value }));
  const menus = MENUS.map(([key, label, valuesOf]) => {
    const menu = menuOf(label, cases.flatMap(valuesOf));
    menu.addEventListener("change", () => choose({ [key]: menu.value }));
    return { key, menu, valuesOf };
  });
  /** @type {Map<CaseRow, string> | undefined} */
  let index;
  let unread = 0;

  return {
    search,
    controls: [search, menus.map(({ menu }) => menu)],

    /** How many cases a search knows only by their names and misses, as the page lacks their transcripts. */
    unread: () => (search.value.trim() ? unread : 0),

    /** Sets the controls to the view, and gives the test that it puts a case to. @param {View} view */
    apply(view) {
      if (search.value !== view.search) search.value = view.search;
      for (const { key, menu } of menus) menu.value = view[key];
      const words = folded(view.search).split(/\s+/).filter(Boolean);
      if (words.length > 0 && !index) {
        const spoken = spokenText();
        index = searchIndex(cases, spoken);
        unread = cases.filter((row, position) => row.finished > 0 && spoken[position] === undefined).length;
      }
      /** @param {CaseRow} row */
      return (row) =>
        menus.every(({ key, valuesOf }) => !view[key] || valuesOf(row).includes(view[key])) &&
        words.every((word) => index?.get(row)?.includes(word));
    },
  };
}
