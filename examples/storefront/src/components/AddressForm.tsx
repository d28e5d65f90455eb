import type { TargetedSubmitEvent } from "preact";
import { useState } from "preact/hooks";
import { executeOperation } from "../graphql-client.ts";
import { useAction } from "../mutations.ts";
import { type Award, SET_AWARD_ADDRESS } from "../operations.ts";

export function AddressForm({ award: { id: awardId, address: savedAddress } }: { award: Award }) {
  const [isEditing, setIsEditing] = useState(false);
  const { runAction, isPending, errorMessage } = useAction();

  function handleSubmit(event: TargetedSubmitEvent<HTMLFormElement>): void {
    event.preventDefault();
    const fields = new FormData(event.currentTarget);
    const readField = (name: string): string => String(fields.get(name)).trim();
    const address = { name: readField("name"), phone: readField("phone") || null, lines: readField("lines") };
    runAction(async () => {
      const { payload } = await executeOperation(SET_AWARD_ADDRESS, { awardId, address });
      if (payload.userErrors.length === 0) setIsEditing(false);
      return payload;
    });
  }

  if (savedAddress && !isEditing) {
    return (
      <button class="secondary" onClick={() => setIsEditing(true)}>
        Change address
      </button>
    );
  }
  return (
    <form onSubmit={handleSubmit}>
      <label>
        Name <input name="name" autocomplete="name" required maxLength={100} defaultValue={savedAddress?.name} />
      </label>
      <label>
        Phone{" "}
        <input name="phone" type="tel" autocomplete="tel" maxLength={50} defaultValue={savedAddress?.phone ?? ""} />
      </label>
      <label>
        Address{" "}
        <textarea
          name="lines"
          autocomplete="street-address"
          required
          maxLength={500}
          defaultValue={savedAddress?.lines}
        />
      </label>
      <button disabled={isPending}>Save address</button>
      {errorMessage && <p role="alert">{errorMessage}</p>}
    </form>
  );
}
