import { useEffect, useRef } from "preact/hooks";
import type { Range } from "../operations.ts";
import { getRafflePhase } from "../raffles.ts";
import { getPhase, type Phase } from "../ranges.ts";
import { formatTime } from "../shop.ts";
import { Countdown } from "./Countdown.tsx";

const PHASE_LABELS: Record<Phase, string> = { upcoming: "Upcoming", running: "On now", ended: "Ended" };

type Props = {
  title: string;
  ranges: Range[];
  selectedRange: Range | undefined;
  now: number;
  onSelect(rangeId: string): void;
};

export function SaleHeader({ title, ranges, selectedRange, now, onSelect }: Props) {
  const tabList = useRef<HTMLElement>(null);
  const selectedIndex = selectedRange ? ranges.indexOf(selectedRange) : -1;
  // Centres the selected tab. `scrollIntoView` would also scroll the page when the next range starts.
  useEffect(() => {
    const list = tabList.current;
    const tab = list?.children[selectedIndex];
    if (list && tab instanceof HTMLElement) list.scrollLeft = tab.offsetLeft - (list.clientWidth - tab.offsetWidth) / 2;
  }, [selectedIndex]);

  const deadline = selectedRange && findNextDeadline(selectedRange, now);
  return (
    <header>
      <h1>{title}</h1>
      {selectedRange && (
        <p class="countdown">
          {deadline?.label ?? "Ended at"}{" "}
          {deadline ? <Countdown deadline={deadline.time} /> : <time>{formatTime(selectedRange.endsAt)}</time>}
        </p>
      )}
      <nav class="ranges" aria-label="Ranges" ref={tabList}>
        {ranges.map((range) => (
          <button key={range.id} aria-pressed={range === selectedRange} onClick={() => onSelect(range.id)}>
            {range.name ?? formatTime(range.startsAt)} <small>{describeRange(range, now)}</small>
          </button>
        ))}
      </nav>
    </header>
  );
}

function describeRange(range: Range, now: number): string {
  const phase = getPhase(range, now);
  if (range.raffle && getRafflePhase(range.raffle, now) === "open") return "Enter now";
  // A tab without a name already shows its start time.
  return phase === "upcoming" && range.name ? formatTime(range.startsAt) : PHASE_LABELS[phase];
}

function findNextDeadline(
  { raffle, startsAt, endsAt }: Range,
  now: number,
): { label: string; time: string } | undefined {
  const raffleDeadlines = raffle && [
    { label: "Entries open in", time: raffle.entriesOpenAt },
    { label: "Entries close in", time: raffle.entriesCloseAt },
  ];
  const deadlines = [
    ...(raffleDeadlines ?? []),
    { label: "Starts in", time: startsAt },
    { label: "Ends in", time: endsAt },
  ];
  return deadlines.find(({ time }) => now < Date.parse(time));
}
