// Prints the sites of the TypeScript patterns as the compiler sees them, and its errors, those of types included.

const ts = require("typescript");

function isSite(node) {
  const named = (child, name) => ts.isIdentifier(child) && child.text === name;
  if (ts.isNewExpression(node)) return named(node.expression, "Map") && node.arguments !== undefined;
  if (ts.isTypeReferenceNode(node)) return named(node.typeName, "Array") && node.typeArguments?.length === 1;
  if (!ts.isCallExpression(node)) return false;
  const callee = ts.isNonNullExpression(node.expression) ? node.expression.expression : node.expression;
  return ts.isPropertyAccessExpression(callee) && ["push", "reduce"].includes(callee.name.text);
}

const paths = process.argv.slice(2);
const settings = { strict: true, target: "esnext", module: "preserve", jsx: "preserve", types: [] };
const program = ts.createProgram(paths, ts.convertCompilerOptionsFromJson(settings, ".").options);
const sites = [];
const errors = [];
for (const path of paths) {
  const file = program.getSourceFile(path);
  const visit = (node) => {
    if (isSite(node)) sites.push([path, file.getLineAndCharacterOfPosition(node.getStart(file)).line + 1]);
    ts.forEachChild(node, visit);
  };
  visit(file);
  for (const { code } of [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)]) {
    errors.push(`${path}: TS${code}`);
  }
}
console.log(JSON.stringify({ sites, errors }));
