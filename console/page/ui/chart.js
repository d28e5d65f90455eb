// A time series chart, drawn by uPlot.

import { h } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { formatCompact, formatTime } from "../lib/format.js";
import { themeStore } from "../lib/theme.js";

/**
 * @typedef {object} ChartProps
 * @property {string} label a text alternative
 * @property {number[]} times in seconds since the epoch
 * @property {number[]} values
 * @property {(index: number | null) => void} onHover
 */

/** @type {(container: HTMLElement, onHover: ChartProps["onHover"]) => import("uplot").Options} */
function buildOptions(container, onHover) {
  // A canvas cannot resolve CSS variables, so the colors are read from the container's computed style.
  const { color, caretColor: textColor, borderTopColor: gridColor, fontFamily } = getComputedStyle(container);
  const axis = { stroke: textColor, font: `11px ${fontFamily}`, ticks: { show: false } };
  return {
    width: container.clientWidth,
    height: container.clientHeight,
    padding: [8, 22, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false } },
    scales: { y: { range: (_plot, _min, max) => [0, max > 0 ? max * 1.1 : 1] } },
    axes: [
      {
        ...axis,
        size: 24,
        space: 52,
        grid: { show: false },
        values: (_plot, ticks, _axis, _space, step) => ticks.map((tick) => formatTime(tick * 1000, step < 60)),
      },
      {
        ...axis,
        size: 40,
        space: 28,
        grid: { stroke: gridColor, width: 1 },
        values: (_plot, ticks) => ticks.map((tick) => formatCompact(tick)),
      },
    ],
    series: [
      {},
      { stroke: color, width: 2, fill: `color-mix(in srgb, ${color} 12%, transparent)`, points: { show: false } },
    ],
    hooks: { setCursor: [(plot) => onHover(plot.cursor.idx ?? null)] },
  };
}

/** @param {ChartProps} props */
export function Chart({ label, times, values, onHover }) {
  const container = useRef(/** @type {HTMLDivElement | null} */ (null));
  const plot = useRef(/** @type {import("uplot") | null} */ (null));
  const theme = themeStore.useValue();

  useEffect(() => {
    const element = container.current;
    if (!element) return undefined;
    const created = new uPlot(buildOptions(element, onHover), [times, values], element);
    const observer = new ResizeObserver(() =>
      created.setSize({ width: element.clientWidth, height: element.clientHeight }),
    );
    observer.observe(element);
    plot.current = created;
    return () => {
      observer.disconnect();
      created.destroy();
    };
  }, [theme]);
  useEffect(() => plot.current?.setData([times, values]), [times, values]);

  return h("div", { class: "chart", ref: container, role: "img", "aria-label": label });
}
