// Browser tests of examples/storefront. tests/api/storefront.rs runs this file with an empty database.
// The tests run in sequence and share one server, whose clock only moves forward. Each has a channel of its own.

import "./buying.ts";
import "./recovery.ts";
import "./board.ts";
import "./prizes.ts";
import "./raffle.ts";
