// Runs the GraphQL-over-HTTP audit, and prints its results.
import { auditServer } from "graphql-http";

const [url, token] = process.argv.slice(2);
const results = await auditServer({
  url,
  fetchFn: (to, options = {}) =>
    fetch(to, { ...options, headers: { ...options.headers, authorization: `Bearer ${token}` } }),
});
console.log(JSON.stringify(results.map(({ name, status, reason }) => ({ name, status, reason }))));
