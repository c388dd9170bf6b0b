// The API's reference page. "Try it out" uses the reader's session, unless they enter a token.
(() => {
  const page = document.querySelector("#api");
  SwaggerUIBundle({
    domNode: page,
    url: page.dataset.schema,
    deepLinking: true,
    filter: true,
    defaultModelsExpandDepth: -1,
    validatorUrl: null,
    syntaxHighlight: false,
    requestInterceptor(request) {
      if (request.method && request.method !== "GET") request.headers["X-CSRFToken"] = page.dataset.csrf;
      return request;
    },
  });
})();
