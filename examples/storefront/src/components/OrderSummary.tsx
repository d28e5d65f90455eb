import type { Order } from "../operations.ts";
import { isHold } from "../orders.ts";
import { formatMoney } from "../shop.ts";
import { formatSpecs } from "../specs.ts";
import { Countdown } from "./Countdown.tsx";

const STATUS_LABELS: Record<Order["status"], string> = {
  RESERVED: "Held for ",
  CONFIRMED: "Paid",
  CANCELLED: "Cancelled",
  EXPIRED: "Not paid in time",
  REFUNDED: "Refunded",
};

export function OrderSummary({ order }: { order: Order }) {
  const { promotionGood: good, quantity, expiresAt } = order;
  return (
    <p>
      {quantity > 1 && `${quantity} × `}
      {good.name}
      <small>{formatSpecs(good.specs)}</small>
      <small>
        {formatMoney(order.total)} · {STATUS_LABELS[order.status]}
        {isHold(order) && expiresAt && <Countdown deadline={expiresAt} />}
      </small>
    </p>
  );
}
