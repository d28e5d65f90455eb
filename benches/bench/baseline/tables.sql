CREATE TABLE goods (
    id bigint PRIMARY KEY,
    price numeric NOT NULL,
    limit_per_shopper int NOT NULL
);

-- No foreign key, which would lock the hot good's row for every order.
CREATE TABLE orders (
    id bigserial PRIMARY KEY,
    good_id bigint NOT NULL,
    shopper text NOT NULL,
    idempotency_key text NOT NULL,
    quantity int NOT NULL,
    unit_price numeric NOT NULL,
    status text NOT NULL DEFAULT 'RESERVED',
    created_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (good_id, shopper, idempotency_key)
);
