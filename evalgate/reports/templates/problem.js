// Why a page of the dashboard cannot be shown, and the way back.

import { el, pageData } from "./dom.js";
import { query } from "./format.js";
import { prose, showPage, verdict } from "./layout.js";

/** @type {ProblemPage} */
const { title, message, suite, branch } = pageData();
const home = `/?${query({ suite, branch })}`;
const isHome = new URL(home, location.href).search === location.search && location.pathname === "/";

showPage(
  { title, trail: [suite], home },
  verdict("warning", title, el("span.text", prose(message[0].toUpperCase() + message.slice(1)))),
  !isHome && el("p", el("a", { href: home }, "← Back to the dashboard")),
);
