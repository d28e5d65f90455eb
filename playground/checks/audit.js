// Runs the GraphQL over HTTP audits, and prints their results as JSON. Usage: node audit.js URL

import { auditServer } from "graphql-http";

const results = await auditServer({ url: process.argv[2] ?? "" });
const summaries = results.map((result) => ({ name: result.name, problem: "reason" in result ? result.reason : null }));
console.log(JSON.stringify(summaries));
