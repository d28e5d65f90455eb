import { useServerTime } from "../shop.ts";

export function Countdown({ deadline }: { deadline: string }) {
  const seconds = Math.max(0, Math.ceil((Date.parse(deadline) - useServerTime()) / 1_000));
  const days = Math.floor(seconds / 86_400);
  const parts = [(seconds / 3_600) % 24, (seconds / 60) % 60, seconds % 60];
  return (
    <time role="timer" dateTime={deadline}>
      {days > 0 && `${days}d `}
      {parts.map((part) => String(Math.floor(part)).padStart(2, "0")).join(":")}
    </time>
  );
}
