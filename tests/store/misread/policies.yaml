policies:
  - {id: talks, text: Fails at the first reply., rule: {never: {assistant: '[a-z]'}}}
  - {id: labelled_fail, text: Labelled at the last reply., rule: {never: {assistant: zzz}}}
  - {id: labelled_pass, text: Labelled as a pass., rule: {never: {assistant: '[a-z]'}}}
