rules:
  - {only: {price: {max: 50}}}
  - {boost: {price: {min: 5}}, places: 3}
  - {pin: 85123A, position: 3}
