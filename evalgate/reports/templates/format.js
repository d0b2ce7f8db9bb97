// Numbers, times and addresses as text.

import { isShown } from "./dom.js";

/** @param {number} number */
export const grouped = (number) => Math.round(number).toLocaleString("en-US");

/** @param {number} number @param {string} noun */
export const count = (number, noun) => `${grouped(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number} share */
export const percent = (share) => `${share * 100}%`;

/** @param {number} amount */
export const dollars = (amount) =>
  `$${amount.toLocaleString("en-US", amount >= 0.1 ? { minimumFractionDigits: 2, maximumFractionDigits: 2 } : { maximumSignificantDigits: 2 })}`;

/** @param {number} seconds */
export const duration = (seconds) => (seconds < 1 ? `${Math.round(seconds * 1000)} ms` : `${seconds.toFixed(1)} s`);

/** @param {string} iso */
export const moment = (iso) => new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** The part of an address that holds these values, without the blank ones. @param {Attributes} values */
export const query = (values) =>
  new URLSearchParams(Object.entries(values).flatMap(([key, value]) => (isShown(value) ? [[key, String(value)]] : [])));
