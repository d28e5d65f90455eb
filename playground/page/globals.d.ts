// What the libraries' prebuilt files put on `window`. React's own types declare `React` and `ReactDOM`.

declare const GraphiQL: typeof import("graphiql").GraphiQL & {
  GraphQL: typeof import("graphql");
  React: typeof import("@graphiql/react");
};
declare const graphqlWs: typeof import("graphql-ws");
