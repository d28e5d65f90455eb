// The shop's clock, currency and time zone. The device's clock may be wrong, so it only measures elapsed time.

import { useEffect, useState } from "preact/hooks";

let shop = { currency: "", timeZone: "", clockOffsetMs: 0 };

/** Call it when the response arrives. The page's clock then lags slightly, and never opens a range before the server. */
export function setShop({ now, currency, timeZone }: { now: string; currency: string; timeZone: string }): void {
  shop = { currency, timeZone, clockOffsetMs: Date.parse(now) - performance.now() };
}

const getServerTime = (): number => performance.now() + shop.clockOffsetMs;

/** Returns the server's time in milliseconds, and renders the component again at each full second. */
export function useServerTime(): number {
  const [tickCount, setTickCount] = useState(0);
  useEffect(() => {
    const timer = setTimeout(() => setTickCount(tickCount + 1), 1_000 - (getServerTime() % 1_000));
    return () => clearTimeout(timer);
  }, [tickCount]);
  return getServerTime();
}

/** Formats `time` in the shop's time zone, with its date unless that is today. */
export function formatTime(time: string): string {
  const { timeZone } = shop;
  const [date, today] = [Date.parse(time), getServerTime()].map((each) =>
    new Date(each).toLocaleDateString([], { timeZone }),
  );
  const dateOptions = date === today ? {} : ({ month: "short", day: "numeric" } as const);
  return new Date(time).toLocaleString([], {
    timeZone,
    ...dateOptions,
    hour: "2-digit",
    minute: "2-digit",
    hourCycle: "h23",
  });
}

/** `Intl` accepts the decimal string, so the amount is never converted to a float. */
export function formatMoney(amount: string): string {
  return new Intl.NumberFormat([], { style: "currency", currency: shop.currency }).format(amount as `${number}`);
}
