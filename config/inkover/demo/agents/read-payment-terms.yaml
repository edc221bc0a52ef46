name: read-payment-terms
purpose: Reads payment terms out of the notes. A model sees one record at a time, which small ones can manage.
instructions: |
  payment_days is the number of days that the notes give us to pay, in digits.
  If the notes say nothing about payment, keep payment_days as it is.
datasets:
  suppliers: {read: [notes], write: [payment_days]}
workflow:
  - name: terms
    each: suppliers
    limit: 30
    batch: 1
    concurrency: 1
    examples:
      - input: {payment_days: "", notes: Settle within three weeks.}
        output: {payment_days: "21"}
      - input: {payment_days: "", notes: Use the side entrance.}
        output: {payment_days: ""}
      - input: {payment_days: "", notes: Net 90}
        output: {payment_days: "90"}
