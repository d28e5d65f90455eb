import { useQuery } from "@tanstack/preact-query";
import { useState } from "preact/hooks";
import { executeOperation } from "../graphql-client.ts";
import { sendWithIdempotencyKey, useAction } from "../mutations.ts";
import { DRAW, LOTTERY, type MutationPayload } from "../operations.ts";

export function LotteryCard() {
  const { data } = useQuery({ queryKey: ["shopper", "lottery"], queryFn: () => executeOperation(LOTTERY, {}) });
  const [resultMessage, setResultMessage] = useState<string>();
  const { runAction, isPending, errorMessage } = useAction();
  const lottery = data?.lotteries.nodes[0];
  if (!lottery) return null;

  async function drawPrize(lotteryId: string): Promise<MutationPayload> {
    setResultMessage(undefined);
    const { lotteryDraw } = await sendWithIdempotencyKey(`draw:${lotteryId}`, (idempotencyKey) =>
      executeOperation(DRAW, { lotteryId, idempotencyKey }),
    );
    const { draw } = lotteryDraw;
    if (draw) setResultMessage(draw.prize ? `You won: ${draw.prize.name}` : "No prize this time.");
    return lotteryDraw;
  }

  const drawCount = lottery.shopperDrawsLeft ?? 0;
  return (
    <section class="card lottery" aria-label="Prize draw">
      <div>
        <h2>{lottery.name}</h2>
        <small>{lottery.strategy.prizes.map((prize) => prize.name).join(" · ")}</small>
        <small>{drawCount === 1 ? "1 draw left" : `${drawCount} draws left`}</small>
      </div>
      <button disabled={isPending || drawCount === 0} onClick={() => runAction(() => drawPrize(lottery.id))}>
        Draw
      </button>
      {resultMessage && <p role="status">{resultMessage}</p>}
      {errorMessage && <p role="alert">{errorMessage}</p>}
    </section>
  );
}
