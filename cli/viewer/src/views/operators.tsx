// A framework's operators, the classes of their kernels, and collectives.

import { bandwidth } from "../model/format";
import { sum } from "../model/group";
import { operatorStep } from "../model/layers";
import { type Work, workBy } from "../model/operators";
import { rateOf } from "../model/rate";
import * as state from "../state";
import { Card, Check, Nothing, StepName } from "../ui/parts";
import { rateColumns, RateNote } from "../ui/rates";
import {
  type Column,
  gpuColumn,
  nameColumn,
  numberColumn,
  shareColumn,
  Table,
  textColumn,
} from "../ui/table";

const TIME = gpuColumn<Work>("GPU time", ({ gpu }) => gpu);
const COUNT = numberColumn<Work>("Count", "count", ({ count }) => count);

const OPERATOR = textColumn<Work>(
  "Operator",
  ({ attributes }) => `${attributes.operator} ${attributes.inputs}`,
  ({ attributes: { operator, inputs } }) => {
    if (operator === null) return <span class="name folded">outside any operator</span>;
    const place = state.byShape.value ? (inputs ?? "shapes not seen") : "";
    return (
      <div class="step">
        <StepName step={{ ...operatorStep(operator), place }} />
      </div>
    );
  },
);

const BUS_RATE: Column<Work> = {
  title: "Bus rate",
  look: "number",
  key: ({ attributes, count, gpu }) => (attributes.busBytes * count) / (gpu || 1),
  show: ({ attributes, count, gpu }) => bandwidth(attributes.busBytes * count, gpu) || "–",
};

export function Operators() {
  const [profile, totals, isFound] = [state.profile.value, state.totals.value, state.isFound.value];
  const found = totals.filter(({ cell }) => isFound(cell));
  const byShape = state.byShape.value;
  const operators = workBy(profile, found, ({ operator, inputs }) =>
    byShape && operator !== null ? `${operator}\n${inputs}` : operator,
  );
  if (operators.length === 0) return <Nothing what="device work" isSearched={found.length < totals.length} />;

  const classes = workBy(profile, found, (attributes) => attributes.class);
  const collectives = workBy(profile, found, ({ collective }) => collective).filter(
    ({ attributes }) => attributes.collective !== null,
  );
  const whole = rateOf(found);
  const figures = [
    TIME,
    shareColumn<Work>(
      sum(totals, ({ gpu }) => gpu),
      ({ gpu }) => gpu,
    ),
    COUNT,
    numberColumn<Work>("Mean", "nanoseconds", ({ gpu, count }) => Math.floor(gpu / count)),
    ...rateColumns<Work>(whole, ({ rate }) => rate),
  ];
  const byClass = nameColumn<Work>("Class", ({ attributes }) => attributes.class ?? "copies and fills");
  const byCollective = nameColumn<Work>("Collective", ({ attributes }) => attributes.collective ?? "");
  return (
    <>
      <Card title="Operators" note={<Check choice={state.byShape}>By shape</Check>}>
        <Table label="Operators" columns={[OPERATOR, ...figures]} rows={operators} limit={25} />
        <RateNote whole={whole} />
      </Card>
      <Card title="Classes of kernels">
        <Table label="Classes of kernels" columns={[byClass, ...figures]} rows={classes} />
      </Card>
      {collectives.length > 0 && (
        <Card title="Collectives">
          <Table
            label="Collectives"
            columns={[byCollective, TIME, COUNT, BUS_RATE]}
            rows={collectives}
            limit={25}
          />
        </Card>
      )}
    </>
  );
}
