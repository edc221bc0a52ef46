name: read-contracts
instructions: These are contracts with our suppliers.
datasets:
  contracts: {write: [party, date, amount], create: true}
workflow:
  - name: read
    extract: contracts
    from: signed
    fields:
      party: The supplier's company name
      date: The date on which the contract was signed
      amount: {ask: The total price of the contract, search: value fee pay}
