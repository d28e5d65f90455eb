// Presentational components: page headers, cards, badges, figures and products.

import { h } from "preact";
import { useEffect, useState } from "preact/hooks";
import { formatEnum, formatSpecs } from "../lib/format.js";
import { ButtonRow } from "./button.js";
import { Icon } from "./icon.js";

/** @typedef {"success" | "warning" | "danger" | "info" | "neutral"} Tone */

/** @type {[Tone, string[]][]} */
const STATUS_TONES = [
  ["success", ["ON_SALE", "RUNNING", "APPROVED", "CONFIRMED", "SUCCEEDED", "DELIVERED", "OPEN", "WON", "DRAWN"]],
  ["warning", ["PAUSED", "PENDING", "RESERVED", "SUBMITTED", "ALL_HELD", "HELD", "WAITING", "QUEUED"]],
  ["danger", ["SOLD_OUT", "REJECTED", "REFUSED", "FAILED", "REVOKED", "PAYMENT_REJECTED"]],
  ["info", ["UPCOMING", "RELEASED", "REOPENED", "REFUNDED", "ENTERED"]],
];

/** @param {string} status */
export const getTone = (status) => STATUS_TONES.find(([, statuses]) => statuses.includes(status))?.[0] ?? "neutral";

/** @param {{tone?: Tone, children?: Children}} props */
export const Badge = ({ tone = "neutral", children }) => h("span", { class: `badge ${tone}` }, children);

/** @param {{status: string}} props an enum value of the API */
export const StatusBadge = ({ status }) =>
  h(Badge, { tone: getTone(status) }, status === "EDITING" ? "Draft" : formatEnum(status));

/**
 * Also sets the document's title. The children are the page's actions.
 * @param {{title: string, status?: string, subtitle?: Children, back?: {href: string, label: string}, children?: Children}} props
 */
export function PageHeader({ title, status, subtitle, back, children }) {
  useEffect(() => void (document.title = `${title} · Doorbuster`), [title]);
  return h(
    "header",
    { class: "page-header" },
    h(
      "div",
      null,
      back && h("a", { class: "back-link", href: back.href }, h(Icon, { name: "left" }), back.label),
      h("div", { class: "page-title" }, h("h1", null, title), status && h(StatusBadge, { status })),
      subtitle && h("p", { class: "muted" }, subtitle),
    ),
    h(ButtonRow, null, children),
  );
}

/** @param {{title?: string, actions?: Children, children?: Children}} props */
export const Card = ({ title, actions, children }) =>
  h(
    "section",
    { class: "card", "aria-label": title },
    title && h("header", null, h("h2", null, title), actions && h(ButtonRow, null, actions)),
    children,
  );

/** @param {{tone: Tone, children?: Children}} props */
export const Notice = ({ tone, children }) =>
  h("div", { class: `notice ${tone}`, role: tone === "danger" ? "alert" : "status" }, children);

/** @typedef {[label: string, value: Children, note?: Children]} Entry */

/**
 * Labelled values: large figures in tiles, or else a list of details.
 * @param {{variant: "figures" | "details", entries: (Entry | false | null | "")[]}} props
 */
export const ValueList = ({ variant, entries }) =>
  h(
    "dl",
    { class: variant },
    entries.map(
      (entry) =>
        entry &&
        h("div", null, h("dt", null, entry[0]), h("dd", null, entry[1], entry[2] && h("small", null, entry[2]))),
    ),
  );

/** @param {{primary: Children, secondary: Children}} props */
export const TwoLines = ({ primary, secondary }) =>
  h("div", { class: "two-lines" }, h("span", null, primary), secondary && h("small", null, secondary));

/** @param {{name: string, imageUrl: string | null, specs: Api.Spec[], skuId: string, href?: string}} props */
export function Product({ name, imageUrl, specs, skuId, href }) {
  const [failedUrl, setFailedUrl] = useState(/** @type {string | null} */ (null));
  const hue = [...name].reduce((hash, character) => (hash * 31 + (character.codePointAt(0) ?? 0)) % 360, 0);
  const image =
    imageUrl && imageUrl !== failedUrl
      ? h("img", { class: "thumbnail", src: imageUrl, alt: "", loading: "lazy", onError: () => setFailedUrl(imageUrl) })
      : h("span", { class: "thumbnail", style: { "--hue": hue }, "aria-hidden": "true", "data-initial": [...name][0] });
  const secondary = [formatSpecs(specs), skuId].filter(Boolean).join(" · ");
  return h(
    "div",
    { class: "product" },
    image,
    h(TwoLines, { primary: href ? h("a", { href }, name) : name, secondary }),
  );
}

/** @type {(good: Api.PromotionGood, href?: string) => Children} */
export const renderGood = ({ name, imageUrl, specs, sku }, href) =>
  h(Product, { name, imageUrl, specs, skuId: sku.id, href });

/** @param {{label: string, value?: number, max: number}} props without a `value`, the bar is indeterminate */
export const ProgressBar = ({ label, value, max }) =>
  h("label", { class: "progress" }, label, h("progress", value === undefined ? null : { value, max: max || 1 }));

/** @param {{label: string, tabs: {label: string, href: string, isCurrent: boolean}[]}} props */
export const Tabs = ({ label, tabs }) =>
  h(
    "nav",
    { class: "tabs", "aria-label": label },
    tabs.map((tab) => h("a", { href: tab.href, "aria-current": tab.isCurrent ? "page" : undefined }, tab.label)),
  );
