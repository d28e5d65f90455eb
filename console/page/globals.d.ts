// The globals that the libraries' prebuilt scripts define, and type aliases that most modules use.

declare const graphqlWs: typeof import("graphql-ws");
declare const uPlot: typeof import("uplot");

type Children = import("preact").ComponentChildren;
type Variables = Record<string, unknown>;
/** The trimmed values of a form's fields, or a URL's parameters, by name. An empty one is absent. */
type Values = Record<string, string | undefined>;
/** A screen's URL parameters, and the id in its path, if any. */
type ScreenProps = { id: string; parameters: Values };
