name: tidy-beers
purpose: Clean up sizes and places
instructions: |
  ounces is a bare number, with no unit and no trailing .0.
  If city ends in a two-letter state code, move that code to state. Change nothing else.
datasets:
  beers: {read: [ounces, city, state], write: [ounces, city, state]}
workflow:
  - name: tidy
    each: beers
    explain: false  # A very small model only repeats its examples' reasons, at twice the time.
    examples:
      - input: {ounces: 12.0 oz, city: Bend, state: OR}
        output: {ounces: "12"}
      - input: {ounces: 16.0 oz. Alumi-Tek, city: Fort Wayne IN, state: ""}
        output: {ounces: "16", city: Fort Wayne, state: IN}
      - input: {ounces: 19.2 ounce, city: Saint Paul, state: MN}
        output: {ounces: "19.2"}
      - input: {ounces: 12.0 OZ., city: Tulsa OK, state: ""}
        output: {ounces: "12", city: Tulsa, state: OK}
